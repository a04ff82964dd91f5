"""The connection from `regate webhook` to the service."""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic

import grpc

from regate.fronts.addresses import Address
from regate.fronts.errors import StartError
from regate.fronts.renewal import Renewable
from regate.fronts.tls import trust_authority, use_key_pair
from regate.fronts.tokens import token_file
from regate.v1.policy_pb2 import ReviewRequest, ReviewResponse
from regate.v1.policy_pb2_grpc import PolicyServiceStub

_CHANNEL_OPTIONS = {
    "grpc.enable_http_proxy": 0,
    "grpc.max_receive_message_length": -1,
    # By default gRPC backs off for up to two minutes, and looks a name up twice a minute.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 400,
    "grpc.min_reconnect_backoff_ms": 3000,  # in fact, the time allowed for one attempt
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    # Notices a peer that vanished without closing.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 3000,
}
# Long enough for two attempts to connect, so that a service that is back is never called down.
_RECONNECT_SECONDS = 1.0
_LONGEST_REVIEW_SECONDS = 30


class Upstream:
    """Make it on the event loop. Raises `StartError` if a file cannot be used."""

    def __init__(
        self,
        address: Address,
        *,
        tls: bool,
        authority: str | None,
        chain: str | None,
        key: str | None,
        token: str | None,
    ) -> None:
        if bool(chain) != bool(key):
            raise StartError("a client certificate needs both --upstream-cert and --upstream-key")
        self.address = address
        self._tokens = token_file(token, "upstream token file") if token else None
        self._tls = _credentials(authority, chain, key) if tls or authority or chain else None
        self._closing: set[asyncio.Task[None]] = set()
        self._connect()

    async def call(self, method: str, review: str, seconds: float) -> ReviewResponse:
        """Raises `grpc.aio.AioRpcError`."""
        deadline = monotonic() + seconds
        if self._tls and self._tls.current() is not self._credentials:
            self._closing.add(task := asyncio.create_task(self._retire(self._channel)))
            task.add_done_callback(self._closing.discard)
            self._connect()
        try:
            return await self._call(method, review, seconds)
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.UNAVAILABLE:
                raise
        patience = min(_RECONNECT_SECONDS, (deadline - monotonic()) / 2)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._channel.channel_ready(), patience)
        return await self._call(method, review, deadline - monotonic())

    async def close(self) -> None:
        await self._channel.close()

    async def _call(self, method: str, review: str, seconds: float) -> ReviewResponse:
        token = [("authorization", f"Bearer {self._tokens.current()[0]}")] if self._tokens else []
        response: ReviewResponse = await getattr(self._stub, method)(
            ReviewRequest(review_json=review), timeout=seconds, metadata=token
        )
        return response

    def _connect(self) -> None:
        target, options = str(self.address), list(_CHANNEL_OPTIONS.items())
        self._credentials = self._tls.current() if self._tls else None
        if self._credentials:
            self._channel = grpc.aio.secure_channel(target, self._credentials, options)
        else:
            self._channel = grpc.aio.insecure_channel(target, options)
        self._stub = PolicyServiceStub(self._channel)
        self._channel.get_state(try_to_connect=True)

    @staticmethod
    async def _retire(channel: grpc.aio.Channel) -> None:
        await asyncio.sleep(_LONGEST_REVIEW_SECONDS)
        await channel.close()


def _credentials(
    authority: str | None, chain: str | None, key: str | None
) -> Renewable[grpc.ChannelCredentials]:
    paths = [path for path in (authority, key, chain) if path]

    def load(contents: Sequence[bytes]) -> grpc.ChannelCredentials:
        # gRPC takes any bytes, and fails only as it connects.
        trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if authority:
            trust_authority(trial, authority)
        if chain and key:
            use_key_pair(trial, chain, key)
        read: dict[str | None, bytes] = dict(zip(paths, contents, strict=True))
        return grpc.ssl_channel_credentials(read.get(authority), read.get(key), read.get(chain))

    return Renewable("upstream certificate", paths, load)

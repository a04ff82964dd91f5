"""A client of the gRPC service, so that nobody has to generate stubs.

with Client("127.0.0.1:9191") as regate:
    if regate.decide("authz/allow", {"user": "ada"}).allowed:
        ...
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC
from functools import cached_property
from typing import Any, Self

import grpc

from regate.answers import ClientError, Decision
from regate.filters.encoding import decode_filter
from regate.filters.filter import Filter
from regate.fronts.grpc.values import from_value
from regate.rego.values import UNDEFINED, to_plain
from regate.rego.values.json_codec import DecodeError, decode_json, encode_json, normalise
from regate.store.status import BundleStatus, LoadFailure, Status, WorkerStatus
from regate.v1.policy_pb2 import (
    DecideBatchRequest,
    DecideRequest,
    DecideResponse,
    FilterRequest,
    FilterResponse,
    StatusRequest,
    StatusResponse,
)
from regate.v1.policy_pb2_grpc import PolicyServiceStub

__all__ = [
    "AsyncClient",
    "Client",
    "ClientError",
    "DeadlineError",
    "Decision",
    "EvaluationError",
    "ExplainedDecision",
    "InvalidRequestError",
    "Status",
    "UnauthenticatedError",
    "UnavailableError",
]

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # or `http_proxy` would catch calls to a sidecar on loopback
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1000),  # a sidecar that restarts is soon back
]
_DEEPEST_RESULT = 900


class UnavailableError(ClientError):
    """The server cannot be reached, or is stopping. The call may be tried again."""


class DeadlineError(ClientError):
    """The caller's timeout passed, or the server's limit on a decision."""


class InvalidRequestError(ClientError):
    """The path or the input is malformed or past a limit, or the server does not explain."""


class UnauthenticatedError(ClientError):
    """The server wants a token, or another one."""


class EvaluationError(ClientError):
    """The policy failed, as when two rules conflict."""


_ERROR_OF_STATUS: dict[int, type[ClientError]] = {
    grpc.StatusCode.UNAVAILABLE.value[0]: UnavailableError,
    grpc.StatusCode.CANCELLED.value[0]: UnavailableError,
    grpc.StatusCode.DEADLINE_EXCEEDED.value[0]: DeadlineError,
    grpc.StatusCode.INVALID_ARGUMENT.value[0]: InvalidRequestError,
    grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]: InvalidRequestError,
    grpc.StatusCode.UNAUTHENTICATED.value[0]: UnauthenticatedError,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class ExplainedDecision(Decision):
    """A decision, with the parts of an `Explanation`. They reveal policy and data."""

    explanation: str = field(repr=False)
    explanation_json: str = field(repr=False)

    @property
    def summary(self) -> str:
        return str(self.as_json()["summary"])

    def text(self) -> str:
        return self.explanation

    def as_json(self) -> dict[str, Any]:
        document: dict[str, Any] = decode_json(self.explanation_json, max_depth=_DEEPEST_RESULT)
        return document

    def __str__(self) -> str:
        return self.explanation


class _Calls:
    """`address` is HOST:PORT or unix:PATH. `timeout` is in seconds, and a call may give its own."""

    def __init__(
        self,
        address: str = "127.0.0.1:9191",
        *,
        timeout: float = 5.0,
        token: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        self._address, self._credentials = address, credentials
        self._timeout = timeout
        # A token read from a file ends in a line break, which gRPC refuses.
        self._metadata = (("authorization", f"Bearer {token.strip()}"),) if token else None

    @cached_property
    def _channel(self) -> Any:
        """Made on first use, so that a client may be made before a fork, or before its loop."""
        api = grpc.aio if isinstance(self, AsyncClient) else grpc
        if self._credentials:
            return api.secure_channel(self._address, self._credentials, _CHANNEL_OPTIONS)
        return api.insecure_channel(self._address, _CHANNEL_OPTIONS)

    @cached_property
    def _stub(self) -> Any:
        return PolicyServiceStub(self._channel)

    def _decide(self, path: str, input: Any, timeout: float | None) -> Any:
        return self._stub.Decide(_request(path, input), **self._call_options(timeout))

    def _decide_batch(self, requests: Iterable[tuple[str, Any]], timeout: float | None) -> Any:
        batch = DecideBatchRequest(requests=[_request(path, input) for path, input in requests])
        return self._stub.DecideBatch(batch, **self._call_options(timeout))

    def _filter(
        self, path: str, input: Any, unknowns: Sequence[str], mask_rule: str, timeout: float | None
    ) -> Any:
        if isinstance(unknowns, str):
            raise InvalidRequestError(f"unknowns is a list, such as [{unknowns!r}]")
        text = None if input is UNDEFINED else _request(path, input).input_json
        request = FilterRequest(path=path, input_json=text, unknowns=unknowns, mask_rule=mask_rule)
        return self._stub.Filter(request, **self._call_options(timeout))

    def _explain(self, path: str, input: Any, timeout: float | None) -> Any:
        request = _request(path, input)
        request.explain = True
        return self._stub.Decide(request, **self._call_options(timeout))

    def _status(self, timeout: float | None) -> Any:
        return self._stub.Status(StatusRequest(), **self._call_options(timeout))

    def _call_options(self, timeout: float | None) -> dict[str, Any]:
        return {
            "timeout": self._timeout if timeout is None else timeout,
            "metadata": self._metadata,
        }


class Client(_Calls):
    """Safe to share between threads. Calls raise only `ClientError`."""

    def decide(
        self, path: str, input: Any = UNDEFINED, *, timeout: float | None = None
    ) -> Decision:
        with _typed_errors():
            return _decision(self._decide(path, input, timeout))

    def decide_batch(
        self, requests: Iterable[tuple[str, Any]], *, timeout: float | None = None
    ) -> list[Decision]:
        """A decision for each pair of path and input, in order, all from one revision."""
        with _typed_errors():
            return list(map(_decision, self._decide_batch(requests, timeout).responses))

    def filter(
        self,
        path: str,
        input: Any = UNDEFINED,
        *,
        unknowns: Sequence[str] = (),
        mask_rule: str = "",
        timeout: float | None = None,
    ) -> Filter:
        """The rows for which a rule is true, as `Policy.filter` gives them."""
        with _typed_errors():
            return _filter(self._filter(path, input, unknowns, mask_rule, timeout))

    def explain(
        self, path: str, input: Any = UNDEFINED, *, timeout: float | None = None
    ) -> ExplainedDecision:
        """Decides, and says why. The server must have been started with `--allow-explain`."""
        with _typed_errors():
            return _explained(self._explain(path, input, timeout))

    def status(self, *, timeout: float | None = None) -> Status:
        """What is being served, and whether a newer revision has failed to load."""
        with _typed_errors():
            return _status(self._status(timeout))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Calls):
    """The same for asyncio. It belongs to the event loop that first uses it."""

    async def decide(
        self, path: str, input: Any = UNDEFINED, *, timeout: float | None = None
    ) -> Decision:
        with _typed_errors():
            return _decision(await self._decide(path, input, timeout))

    async def decide_batch(
        self, requests: Iterable[tuple[str, Any]], *, timeout: float | None = None
    ) -> list[Decision]:
        with _typed_errors():
            return list(map(_decision, (await self._decide_batch(requests, timeout)).responses))

    async def filter(
        self,
        path: str,
        input: Any = UNDEFINED,
        *,
        unknowns: Sequence[str] = (),
        mask_rule: str = "",
        timeout: float | None = None,
    ) -> Filter:
        with _typed_errors():
            return _filter(await self._filter(path, input, unknowns, mask_rule, timeout))

    async def explain(
        self, path: str, input: Any = UNDEFINED, *, timeout: float | None = None
    ) -> ExplainedDecision:
        with _typed_errors():
            return _explained(await self._explain(path, input, timeout))

    async def status(self, *, timeout: float | None = None) -> Status:
        with _typed_errors():
            return _status(await self._status(timeout))

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _request(path: str, input: Any) -> DecideRequest:
    if input is UNDEFINED:
        return DecideRequest(path=path)
    try:
        return DecideRequest(path=path, input_json=encode_json(to_plain(normalise(input))).decode())
    except DecodeError as error:
        raise InvalidRequestError(f"the input is not JSON: {error}") from None


def _decision(response: DecideResponse) -> Decision:
    result, error = UNDEFINED, None
    if response.HasField("error"):
        kind = _ERROR_OF_STATUS.get(response.error.grpc_status, EvaluationError)
        error = kind(response.error.message, response.error.code, response.decision_id)
    elif response.HasField("result_json"):
        result = decode_json(response.result_json, max_depth=_DEEPEST_RESULT)
    elif response.defined:
        result = from_value(response.result, _DEEPEST_RESULT)
    return Decision(
        result=result, decision_id=response.decision_id, revision=response.revision, error=error
    )


def _filter(response: FilterResponse) -> Filter:
    try:
        document = decode_json(response.filter_json, max_depth=_DEEPEST_RESULT)
        return decode_filter(document, decision_id=response.decision_id, revision=response.revision)
    except ValueError as error:
        raise ClientError(f"the server's answer cannot be read: {error}") from None


def _explained(response: DecideResponse) -> ExplainedDecision:
    return ExplainedDecision(
        result=_decision(response).result,
        decision_id=response.decision_id,
        revision=response.revision,
        explanation=response.explanation,
        explanation_json=response.explanation_json,
    )


def _status(response: StatusResponse) -> Status:
    failure, error = None, response.last_error
    if response.HasField("last_error"):
        failed_at = response.failed_at.ToDatetime(UTC)
        failure = LoadFailure(code=error.code, message=error.message, failed_at=failed_at)
    return Status(
        revision=response.revision,
        bundles=tuple(
            BundleStatus(
                name=each.name, revision=each.revision, digest=each.digest, roots=tuple(each.roots)
            )
            for each in response.bundles
        ),
        loaded_at=response.loaded_at.ToDatetime(UTC),
        failure=failure,
        warnings=tuple(response.warnings),
        workers=tuple(
            WorkerStatus(pid=each.pid, serving=each.serving, restarts=each.restarts)
            for each in response.workers
        ),
    )


@contextmanager
def _typed_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        call: Any = error
        trailers = {name: text for name, text in call.trailing_metadata() or ()}  # noqa: C416
        code, decision_id = (trailers.get(f"regate-{n}", "") for n in ("error-code", "decision-id"))
        kind = _ERROR_OF_STATUS.get(call.code().value[0], EvaluationError if code else ClientError)
        if code == "explain_not_allowed":
            kind = InvalidRequestError
        raise kind(call.details(), code, decision_id) from None

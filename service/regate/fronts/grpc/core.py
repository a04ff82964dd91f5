"""The layer of grpcio on which its own two servers are built.

It is not public, so this module alone imports it, and `pyproject.toml` bounds grpcio's version.
Through `grpc.aio` or threads, a call that does nothing takes more than twice the CPU.

Work is started as a batch of operations with a tag, and ends as an event on a completion queue.
"""

import logging
from ssl import PEM_cert_to_DER_cert
from typing import Any, TypeAlias

import grpc
from grpc._cython import cygrpc  # type: ignore[attr-defined]

CompletionQueue: TypeAlias = Any
CoreCall: TypeAlias = Any
Event: TypeAlias = Any
Operation: TypeAlias = Any

# The last argument of each operation is its flags.
ReceiveMessage = cygrpc.ReceiveMessageOperation
ReceiveClose = cygrpc.ReceiveCloseOnServerOperation
SendHeaders = cygrpc.SendInitialMetadataOperation
SendMessage = cygrpc.SendMessageOperation
SendStatus = cygrpc.SendStatusFromServerOperation
MORE_FOLLOWS: int = cygrpc.WriteFlag.buffer_hint  # so a message can wait for the next one

# grpcio copes with a header that is not UTF-8, but logs a traceback and the value, token or not.
logging.getLogger(cygrpc.__name__).addFilter(
    lambda record: not record.getMessage().startswith("Invalid encoding on")
)


def peer_certificate(call: CoreCall) -> bytes | None:
    """In DER, if the client showed one that the server trusts."""
    found = cygrpc.auth_context(call).get(b"x509_pem_cert")
    return PEM_cert_to_DER_cert(found[0].decode()) if found else None


class CoreServer:
    def __init__(self, options: dict[str, int]) -> None:
        self.queue: CompletionQueue = cygrpc.CompletionQueue()
        self._server = cygrpc.Server(tuple(options.items()), False)
        self._server.register_completion_queue(self.queue)

    def bind(self, address: str, credentials: grpc.ServerCredentials | None) -> int:
        """The port, or 0 if it cannot be bound."""
        inner = credentials and credentials._credentials  # type: ignore[attr-defined]
        port: int = self._server.add_http2_port(address.encode(), inner)
        return port

    def start(self) -> None:
        self._server.start()

    def accept(self, tag: object) -> None:
        """Ask for one more call."""
        self._server.request_call(self.queue, self.queue, tag)

    def shut_down(self, tag: object) -> None:
        """Its event comes once every connection has closed. Calls can outlast that."""
        self._server.shutdown(self.queue, tag)

    def cancel_calls(self) -> None:
        self._server.cancel_all_calls()

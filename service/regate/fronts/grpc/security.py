"""TLS and bearer tokens on the gRPC port."""

from typing import Any

import grpc

from regate.fronts.grpc.errors import Call, CallError
from regate.fronts.grpc.methods import Handler, Methods
from regate.fronts.tls import ServerCertificate
from regate.fronts.tokens import BearerTokens


def server_credentials(certificate: ServerCertificate) -> grpc.ServerCredentials:
    used = certificate.files.current()

    def latest() -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(used.key, used.chain)], used.authority)

    def if_renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal used
        earlier, used = used, certificate.files.current()
        return None if used is earlier else latest()

    return grpc.dynamic_ssl_server_credentials(
        latest(),
        if_renewed,  # type: ignore[arg-type]  # the stubs lack None, for "no change"
        require_client_authentication=certificate.checks_clients,
    )


def guarded(methods: Methods, tokens: BearerTokens | None) -> Methods:
    """A stream is checked once, as it opens."""
    if tokens is None:
        return methods
    return {name: _guarded(handler, tokens) for name, handler in methods.items()}


def _guarded(handler: Handler, tokens: BearerTokens) -> Handler:
    async def handle(request: Any, call: Call) -> Any:
        metadata: Any = call.invocation_metadata() or ()
        if not tokens.accept(",".join(text for name, text in metadata if name == "authorization")):
            message = "a valid bearer token is required"
            raise CallError(grpc.StatusCode.UNAUTHENTICATED, "unauthorized", message)
        return await handler(request, call)

    return handle

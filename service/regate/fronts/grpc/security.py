"""TLS and bearer tokens on the gRPC port."""

from collections.abc import Iterable

import grpc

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


def has_token(metadata: Iterable[tuple[str, str]], tokens: BearerTokens) -> bool:
    """A stream is checked once, as it opens."""
    return tokens.accept(",".join(text for name, text in metadata if name == "authorization"))

"""Who may call: the certificates and tokens that the settings name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import structlog

from regate.compat.ip import is_loopback
from regate.fronts.addresses import Address, UnixAddress
from regate.fronts.errors import StartError
from regate.fronts.tls import ServerCertificate, TlsRules, unusable_ciphers
from regate.fronts.tokens import BearerTokens
from regate.server.settings.fields import refuse_empty_variables
from regate.server.settings.groups import ProcessSettings, Settings

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Security:
    certificate: ServerCertificate | None
    tokens: BearerTokens | None


def read_security(settings: ProcessSettings, *, demands_certificate: bool = False) -> Security:
    """Raises `StartError`."""
    chain, key, authority = settings.tls_cert, settings.tls_key, settings.tls_ca_cert
    refuse_empty_variables(tls_cert=chain, tls_ca_cert=authority, token_file=settings.token_file)
    certificate = None
    # An empty name, as an unset shell variable gives, must not pass for "no authentication".
    if (chain, key, authority) != (None, None, None):
        if not (chain and key):
            raise StartError("TLS needs both --tls-cert and --tls-key")
        if authority == "":
            raise StartError("--tls-ca-cert names no file")
        rules = TlsRules(
            min_version=settings.tls_min_version,
            ciphers=settings.tls_cipher,
            demands_certificate=demands_certificate,
        )
        certificate = ServerCertificate(chain, key, authority, rules=rules)
    tokens = None if settings.token_file is None else BearerTokens(settings.token_file)
    return Security(certificate, tokens)


def security_of(settings: Settings) -> Security:
    """Raises `StartError`."""
    is_by_certificate = settings.authentication == "tls"
    if is_by_certificate and settings.tls_cert and not settings.tls_ca_cert:
        raise StartError("--authentication=tls needs the authority of the clients' certificates")
    refuse_open_console(settings)
    return read_security(settings, demands_certificate=is_by_certificate)


def refuse_open_console(settings: Settings) -> None:
    if not (address := settings.console) or _is_local(address):
        return
    has_certificates = settings.tls_ca_cert and not address.is_plain
    has_identities = settings.authorization == "basic" and settings.authentication == "token"
    if not (settings.token_file or has_certificates or has_identities):
        raise StartError(
            f"the console shows policy, data and inputs, so on {address} it needs authentication: "
            "add --token-file, --tls-ca-cert, or --authentication=token with --authorization=basic"
        )


def without_effect(settings: Settings) -> Iterator[str]:
    if settings.authentication == "token" and settings.authorization == "off":
        yield "--authentication=token has no effect without --authorization=basic"
    if settings.authentication == "tls" and not settings.tls_cert:
        yield "--authentication=tls has no effect without a TLS certificate"
    if settings.console_host and not settings.console:
        yield "--console-host has no effect without --console"
    for name in unusable_ciphers(settings.tls_cipher) if settings.tls_cipher else ():
        yield f"the cipher suite {name} is unknown or unsafe, so no client can use it"


def wider_than_opa(settings: Settings) -> Iterator[str]:
    if settings.opa_conventions and settings.grpc and settings.has_own_grpc_calls:
        yield (
            f"{settings.grpc} also serves Regate's own gRPC calls, without TLS, to whoever the "
            'authorization policy lets POST to the path ["regate.v1.PolicyService", METHOD]'
        )


def warn_of_open_ports(
    settings: ProcessSettings, ports: Iterable[tuple[str, Address]], *, has_policy: bool = False
) -> None:
    """`has_policy` says that a policy decides who may call."""
    for name, address in (each for each in ports if not _is_local(each[1])):
        has_tls, facts = settings.tls_cert and not address.is_plain, {name: str(address)}
        if not (has_policy or settings.token_file or (has_tls and settings.tls_ca_cert)):
            hint = "anyone may call it: see --tls-ca-cert, --token-file and --authorization"
            log.warning("serving beyond loopback without authentication", **facts, hint=hint)
        elif not has_tls:
            hint = "give it a TLS certificate and key"
            log.warning("serving beyond loopback with tokens in clear text", **facts, hint=hint)


def _is_local(address: Address) -> bool:
    return isinstance(address, UnixAddress) or is_loopback(address.host)

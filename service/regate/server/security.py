"""Who may call: the certificates and tokens that the settings name."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address

import structlog

from regate.fronts.addresses import Address, UnixAddress
from regate.fronts.errors import StartError
from regate.fronts.tls import ServerCertificate
from regate.fronts.tokens import BearerTokens
from regate.server.settings.fields import refuse_empty_variables
from regate.server.settings.groups import ProcessSettings

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Security:
    certificate: ServerCertificate | None
    tokens: BearerTokens | None


def read_security(settings: ProcessSettings, ports: Mapping[str, Address]) -> Security:
    """Also warns of each port that is left open to the network. Raises `StartError`."""
    chain, key, authority = settings.tls_cert, settings.tls_key, settings.tls_ca_cert
    refuse_empty_variables(tls_cert=chain, tls_ca_cert=authority, token_file=settings.token_file)
    certificate = None
    # An empty name, as an unset shell variable gives, must not pass for "no authentication".
    if (chain, key, authority) != (None, None, None):
        if not (chain and key):
            raise StartError("TLS needs both --tls-cert and --tls-key")
        if authority == "":
            raise StartError("--tls-ca-cert names no file")
        certificate = ServerCertificate(chain, key, authority)
    tokens = None if settings.token_file is None else BearerTokens(settings.token_file)
    if exposed := {name: str(each) for name, each in ports.items() if not _is_local(each)}:
        if not (tokens or authority):
            hint = "anyone who can connect may call it; set --tls-ca-cert or --token-file"
            log.warning("serving beyond loopback without authentication", **exposed, hint=hint)
        elif not certificate:
            hint = "set --tls-cert and --tls-key"
            log.warning("serving beyond loopback with tokens in clear text", **exposed, hint=hint)
    return Security(certificate, tokens)


def _is_local(address: Address) -> bool:
    if isinstance(address, UnixAddress):
        return True
    try:
        return ip_address(address.host).is_loopback
    except ValueError:
        return address.host.lower() == "localhost"

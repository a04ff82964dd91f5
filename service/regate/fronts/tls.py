"""The server's certificate, and the authority that vouches for its clients."""

import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass

from regate.fronts.renewal import Renewable


@dataclass(frozen=True, slots=True)
class TlsFiles:
    """One consistent reading of the files."""

    context: ssl.SSLContext
    chain: bytes
    key: bytes
    authority: bytes | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TlsRules:
    min_version: str = "1.2"
    ciphers: tuple[str, ...] = ()  # for TLS 1.2, by their IANA names
    demands_certificate: bool = False  # in the handshake, and so for a health check too


_USUAL = TlsRules()


class ServerCertificate:
    """Each handshake uses the latest good files. Raises `StartError` if the first are not."""

    def __init__(
        self,
        chain_path: str,
        key_path: str,
        authority_path: str | None = None,
        *,
        rules: TlsRules = _USUAL,
    ) -> None:
        self.rules = rules
        self._chain_path, self._key_path = chain_path, key_path
        self._authority_path = authority_path
        paths = [chain_path, key_path, *filter(None, [authority_path])]
        self.files = Renewable("certificate", paths, self._load)

    @property
    def checks_clients(self) -> bool:
        return bool(self._authority_path)

    def listening_context(self) -> ssl.SSLContext:
        def use_latest(connection: ssl.SSLObject, _name: str | None, _context: object) -> None:
            connection.context = self.files.current().context

        context = self._bare_context()
        context.sni_callback = use_latest  # called even for a client that names no server
        return context

    def _bare_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion[f"TLSv{self.rules.min_version.replace('.', '_')}"]
        if self.rules.ciphers:
            _limit_ciphers(context, self.rules.ciphers)
        if self.checks_clients:
            # A kubelet's probe has no certificate, so each other route demands one for itself.
            context.verify_mode = (
                ssl.CERT_REQUIRED if self.rules.demands_certificate else ssl.CERT_OPTIONAL
            )
            # A resumed session would outlive the authority that vouched for it.
            context.options |= ssl.OP_NO_TICKET
            context.num_tickets = 0
        return context

    def _load(self, contents: Sequence[bytes]) -> TlsFiles:
        context = self._bare_context()
        use_key_pair(context, self._chain_path, self._key_path)
        if self._authority_path:
            trust_authority(context, self._authority_path)
        return TlsFiles(context, *contents)


def _limit_ciphers(context: ssl.SSLContext, iana_names: Sequence[str]) -> None:
    """To those among OpenSSL's safe ones. TLS 1.3 has its own, which cannot be chosen."""
    wanted = set(map(_openssl_name, iana_names))
    usable = [each["name"] for each in context.get_ciphers() if each["name"] in wanted]
    if usable:
        context.set_ciphers(":".join(usable))
    else:
        context.minimum_version = ssl.TLSVersion.TLSv1_3


def unusable_ciphers(iana_names: Sequence[str]) -> list[str]:
    safe = {each["name"] for each in ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).get_ciphers()}
    return [name for name in iana_names if safe.isdisjoint((name, _openssl_name(name)))]


def _openssl_name(iana_name: str) -> str:
    name = re.sub(r"^TLS_(RSA_WITH_)?|WITH_|CBC_|(?<=POLY1305)_SHA256", "", iana_name)
    return name.replace("AES_", "AES").replace("_", "-")


def use_key_pair(context: ssl.SSLContext, chain_path: str, key_path: str) -> None:
    try:
        # With no password given, OpenSSL would ask the terminal for one.
        context.load_cert_chain(chain_path, key_path, password="")
    except ssl.SSLError:
        message = f"{chain_path} and {key_path} are not a PEM certificate and its unencrypted key"
        raise ValueError(message) from None


def trust_authority(context: ssl.SSLContext, path: str) -> None:
    try:
        context.load_verify_locations(path)
    except ssl.SSLError:
        raise ValueError(f"{path} holds no PEM certificate") from None

"""TLS settings from a policy's `tls_*` options."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from regate.net.access import Access
from regate.rego.builtins.crypto.armour import pem_blocks
from regate.rego.errors import BuiltinError
from regate.rego.runtime.host import PemSource, TlsOptions
from regate.rego.values import quote, string_bytes

_MAX_PEM_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class TlsSettings:
    """With files and variables read, so a renewed certificate gives different settings."""

    authorities: tuple[bytes, ...] = ()
    identity: bytes = field(default=b"", repr=False)  # a certificate and its key
    use_system_certs: bool = False
    skip_verify: bool = False
    server_name: str = ""


def load_settings(options: TlsOptions, access: Access) -> TlsSettings:
    ca_cert = options.ca_cert
    authorities = []
    if ca_cert.text:
        authorities.append(string_bytes(ca_cert.text.replace("\\n", "\n")))
    if ca_cert.file:
        authorities.append(_read_file(ca_cert.file))
    if ca_cert.env_variable:
        authorities.append(string_bytes(access.variable(ca_cert.env_variable)))
    return TlsSettings(
        tuple(authorities),
        b"\n".join(_identity(options.client_cert, options.client_key, access)),
        options.use_system_certs,
        options.insecure_skip_verify,
        options.server_name,
    )


def make_context(settings: TlsSettings, *, is_used: bool) -> ssl.SSLContext:
    """Bad settings are refused even for plain HTTP, which is spared loading the system's roots."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # As in Go: any trusted certificate ends a chain, and a common name is no host name.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if settings.skip_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif is_used and (settings.use_system_certs or not settings.authorities):
        context.load_default_certs()
    for pem in settings.authorities:
        blocks = (block.content for block in pem_blocks(pem) if block.label == "CERTIFICATE")
        try:
            context.load_verify_locations(cadata=b"".join(blocks))
        except (ssl.SSLError, ValueError):
            raise BuiltinError("could not append certificates") from None
    if settings.identity:
        try:
            with _as_file(settings.identity) as path:
                # Without a password, an encrypted key makes OpenSSL ask at the terminal.
                context.load_cert_chain(path, password="")
        except OSError as error:
            raise BuiltinError(f"tls: unusable client certificate or key: {error}") from None
    return context


def _identity(certificate: PemSource, key: PemSource, access: Access) -> list[bytes]:
    """A certificate and its key count only if they come from the same kind of source."""
    if certificate.text and key.text:
        return [string_bytes(certificate.text), string_bytes(key.text)]
    if certificate.file and key.file:
        return [_read_file(certificate.file), _read_file(key.file)]
    if certificate.env_variable and key.env_variable:
        return [string_bytes(access.variable(each.env_variable)) for each in (certificate, key)]
    return []


def _read_file(name: str) -> bytes:
    path = Path(name)
    try:
        if path.is_file() and path.stat().st_size <= _MAX_PEM_BYTES:
            return path.read_bytes()
        reason = "not a PEM file" if path.exists() else "no such file or directory"
    except OSError as error:
        reason = str(error.strerror).lower()
    raise BuiltinError(f"open {quote(name)}: {reason}")


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """`ssl` takes a key only by path. On Linux it never touches a disk."""
    in_memory = hasattr(os, "memfd_create")
    with open(os.memfd_create("pem"), "wb") if in_memory else NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if in_memory else file.name

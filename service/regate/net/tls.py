"""The TLS settings of a request, and the `ssl` context that they make."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import NamedTemporaryFile

from regate.compat.pem import pem_blocks
from regate.net.errors import SettingsError


@dataclass(frozen=True, slots=True)
class TlsSettings:
    """It holds PEM text and not paths, so a renewed certificate makes different settings."""

    authorities: tuple[bytes, ...] = ()
    identity: bytes = field(default=b"", repr=False)  # a certificate and its key
    use_system_certs: bool = False
    skip_verify: bool = False
    server_name: str = ""
    passphrase: str = field(default="", repr=False)  # of the key


class _Context(ssl.SSLContext):
    server_name = ""  # the name to send and verify, if not the URL's host


def make_context(settings: TlsSettings, *, is_used: bool = True) -> ssl.SSLContext:
    """With plain HTTP it is not used, so the system's roots, which are slow, are not loaded."""
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.server_name = settings.server_name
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
            raise SettingsError("could not append certificates") from None
    if settings.identity:
        try:
            with _as_file(settings.identity) as path:
                # Even an empty password keeps OpenSSL from asking for one at the terminal.
                context.load_cert_chain(path, password=settings.passphrase)
        except (OSError, ValueError) as error:
            raise SettingsError(f"tls: unusable client certificate or key: {error}") from None
    return context


@contextmanager
def _as_file(content: bytes) -> Iterator[str]:
    """`ssl` takes a key only by path. On Linux it never touches a disk."""
    in_memory = hasattr(os, "memfd_create")
    with open(os.memfd_create("pem"), "wb") if in_memory else NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}" if in_memory else file.name

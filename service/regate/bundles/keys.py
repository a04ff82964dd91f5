"""Keys that sign and verify bundles. As in OPA, one is given as a file's path or as itself."""

import os
from dataclasses import dataclass

from regate.bundles.errors import naming
from regate.compat.crypto.jws import ALGORITHMS, SigningKey

_PEM_MARK = b"-----BEGIN "


@dataclass(frozen=True, slots=True, kw_only=True)
class Key:
    """Plain bytes, so that it can be pickled. Making one raises `ValueError` if it is unusable."""

    text: bytes
    algorithm: str
    scope: str = ""

    def __repr__(self) -> str:
        return f"Key({self.algorithm})"

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise ValueError(f"{self.algorithm!r} is not one of {', '.join(ALGORITHMS)}")
        if not self.text.strip():
            raise ValueError("the key is empty")
        is_pem = _PEM_MARK in self.text
        if self._is_secret and is_pem:  # anyone who holds the public key could then sign
            raise ValueError(f"{self.algorithm} needs a shared secret, and this is a PEM key")
        if not (self._is_secret or is_pem):
            raise ValueError(f"{self.algorithm} needs a PEM key, or the path of a file with one")

    @property
    def _is_secret(self) -> bool:
        return self.algorithm.startswith("HS")

    def for_signing(self) -> SigningKey:
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        if self._is_secret:
            return SigningKey(self.text)
        try:
            return SigningKey(load_pem_private_key(self.text, None))
        except (ValueError, TypeError):
            raise ValueError("not a PEM private key without a passphrase") from None

    def for_verifying(self) -> SigningKey:
        from cryptography.hazmat.primitives.serialization import load_pem_public_key
        from cryptography.x509 import load_pem_x509_certificate

        if self._is_secret:
            return SigningKey(self.text)
        try:
            if _PEM_MARK + b"CERTIFICATE" in self.text:
                return SigningKey(load_pem_x509_certificate(self.text).public_key())
            return SigningKey(load_pem_public_key(self.text))
        except ValueError:
            raise ValueError("not a PEM public key or certificate") from None


def read_key(given: str, algorithm: str, scope: str = "") -> Key:
    """Raises `ValueError`, which never repeats what may be a secret, or `BundleError`."""
    if os.path.exists(given):
        with naming(given), open(given, "rb") as file:
            text = file.read().removeprefix(b"\xef\xbb\xbf")
    elif _looks_like_a_path(given):  # or a missing file's name would become the secret
        raise ValueError("there is no such file")
    else:
        text = given.encode("utf-8", "surrogateescape")
        if _PEM_MARK in text:
            text = text.replace(b"\\n", b"\n")  # as a variable often holds it
    return Key(text=text, algorithm=algorithm, scope=scope)


def _looks_like_a_path(text: str) -> bool:
    top, slash, _ = text.lstrip("/").partition("/")
    starts_in_a_folder = bool(slash) and os.path.isdir("/" * text.startswith("/") + top)
    return starts_in_a_folder or text.endswith((".pem", ".key", ".txt"))

"""Base64 as Go reads it: line breaks are skipped, and anything else out of place is an error."""

import re
from base64 import b64decode, b64encode, urlsafe_b64decode, urlsafe_b64encode

from regate.compat.errors import GoError

_STANDARD = re.compile(rb"[A-Za-z0-9+/]*+={0,2}")
_URL_SAFE = re.compile(rb"[-A-Za-z0-9_]*+={0,2}")


def from_base64(text: bytes) -> bytes:
    return b64decode(_checked(text, _STANDARD))


def from_base64url(text: bytes) -> bytes:
    """Padding is optional."""
    if not text.endswith(b"="):
        if len(text) % 4 == 1:
            raise GoError("illegal base64url string")
        text += b"=" * (-len(text) % 4)
    return urlsafe_b64decode(_checked(text, _URL_SAFE))


def to_base64(raw: bytes) -> str:
    return b64encode(raw).decode()


def to_base64url(raw: bytes) -> str:
    """Without padding."""
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


def _checked(text: bytes, alphabet: re.Pattern[bytes]) -> bytes:
    compact = text.replace(b"\n", b"").replace(b"\r", b"")
    valid = found.end() if (found := alphabet.match(compact)) else 0
    if valid < len(compact):
        raise GoError(f"illegal base64 data at input byte {valid}")
    if valid % 4:
        raise GoError(f"illegal base64 data at input byte {valid - valid % 4}")
    return compact

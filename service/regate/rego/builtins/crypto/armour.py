"""Base64 and PEM, the text forms of keys, certificates and tokens, read as Go reads them."""

import re
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterator
from typing import NamedTuple

from regate.rego.errors import BuiltinError
from regate.rego.values import bytes_string

_STANDARD = re.compile(rb"[A-Za-z0-9+/\r\n]*")
_URL_SAFE = re.compile(rb"[A-Za-z0-9_\r\n-]*")
_BLOCK = re.compile(
    rb"""^-----BEGIN\ (?P<label>[^\n]*?)-----[ \t]*\r?\n
         (?P<headers>(?:(?!-----)[^\n:]*+:[^\n]*+\n)*+)
         (?P<body>[A-Za-z0-9+/=\ \t\r\n]*+)
         ^-----END\ (?P=label)-----[ \t]*(?:\r?\n|\Z)""",
    re.MULTILINE | re.VERBOSE,
)


class PemBlock(NamedTuple):
    label: str
    content: bytes
    end: int  # where it stops in the text


def from_base64(text: bytes) -> bytes:
    return _decode(text, _STANDARD)


def from_base64url(text: bytes) -> bytes:
    """Padding is optional."""
    if not text.endswith(b"="):
        if len(text) % 4 == 1:
            raise BuiltinError("illegal base64url string")
        text += b"=" * (-len(text) % 4)
    return _decode(text, _URL_SAFE)


def to_base64(raw: bytes) -> str:
    return b64encode(raw).decode()


def to_base64url(raw: bytes) -> str:
    return urlsafe_b64encode(raw).rstrip(b"=").decode()


def pem_blocks(text: bytes) -> Iterator[PemBlock]:
    """The well-formed blocks. Anything around them is ignored."""
    for block in _BLOCK.finditer(text):
        try:
            content = from_base64(block["body"].translate(None, b" \t"))
        except BuiltinError:
            continue
        yield PemBlock(bytes_string(block["label"]), content, block.end())


def _decode(text: bytes, alphabet: re.Pattern[bytes]) -> bytes:
    end = match.end() if (match := alphabet.match(text)) else 0
    digits, padding = (part.translate(None, b"\r\n") for part in (text[:end], text[end:]))
    spare = len(digits) % 4
    if spare == 1 or padding != b"=" * (-spare % 4):
        raise BuiltinError(f"illegal base64 data at input byte {end if padding else end - spare}")
    return b64decode(digits + padding, b"-_")

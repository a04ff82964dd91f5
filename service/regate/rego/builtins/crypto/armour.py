"""Base64 and PEM, the text forms of keys, certificates and tokens, read as Go reads them."""

import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterator
from typing import NamedTuple

from regate.rego.builtins.binary_text import base64_decode, base64url_decode
from regate.rego.errors import BuiltinError
from regate.rego.values import bytes_string, string_bytes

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
    return string_bytes(base64_decode(bytes_string(text)))


def from_base64url(text: bytes) -> bytes:
    """Padding is optional."""
    return string_bytes(base64url_decode(bytes_string(text)))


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

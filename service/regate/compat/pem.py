"""PEM, the text form of keys and certificates, read as Go reads it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from regate.compat.base64 import from_base64
from regate.compat.errors import GoError
from regate.compat.strings import bytes_string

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


def pem_blocks(text: bytes) -> Iterator[PemBlock]:
    """The well-formed blocks. Anything around them is ignored."""
    for block in _BLOCK.finditer(text):
        try:
            content = from_base64(block["body"].translate(None, b" \t"))
        except GoError:
            continue
        yield PemBlock(bytes_string(block["label"]), content, block.end())


def holds_only_certificates(text: bytes) -> bool:
    """A private key in the same file must not end up where many can read it."""
    labels = {block.label for block in pem_blocks(text)}
    return labels == {"CERTIFICATE"} and b"PRIVATE KEY" not in text

"""Base64 and hexadecimal."""

import base64
import re

from regate.compat.base64 import from_base64, from_base64url
from regate.compat.limits import check_length
from regate.rego.builtins.operands import is_valid_text
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Value, bytes_string, string_bytes

_NOT_HEX = re.compile(r"[^0-9A-Fa-f]")


@builtin("base64.encode")
def base64_encode(text: str) -> str:
    return base64.b64encode(_expandable(text)).decode()


@builtin("base64url.encode")
def base64url_encode(text: str) -> str:
    return base64.urlsafe_b64encode(_expandable(text)).decode()


@builtin("base64url.encode_no_pad")
def base64url_encode_no_pad(text: str) -> str:
    return base64url_encode(text).rstrip("=")


@builtin("base64.decode")
def base64_decode(text: str) -> str:
    return bytes_string(from_base64(string_bytes(text)))


@builtin("base64url.decode")
def base64url_decode(text: str) -> str:
    return bytes_string(from_base64url(string_bytes(text)))


@builtin("base64.is_valid")
def base64_is_valid(text: Value) -> bool:
    return is_valid_text(base64_decode, text)


@builtin("hex.encode")
def hex_encode(text: str) -> str:
    return _expandable(text).hex()


@builtin("hex.decode")
def hex_decode(text: str) -> str:
    if found := _NOT_HEX.search(text):
        byte = string_bytes(found[0])[0]
        raise BuiltinError(f"invalid byte: U+{byte:04X} {chr(byte)!r}")
    if len(text) % 2:
        raise BuiltinError("odd length hex string")
    return bytes_string(bytes.fromhex(text))


def _expandable(text: str) -> bytes:
    check_length(len(text))
    return string_bytes(text)

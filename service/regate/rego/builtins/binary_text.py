"""Base64 and hexadecimal."""

import base64
import re

from regate.rego.builtins.operands import check_length
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import Value, bytes_string, string_bytes, type_name

_STANDARD = re.compile(r"[A-Za-z0-9+/]*+={0,2}")
_URL_SAFE = re.compile(r"[-A-Za-z0-9_]*+={0,2}")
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
    return bytes_string(base64.b64decode(_checked(text, _STANDARD)))


@builtin("base64url.decode")
def base64url_decode(text: str) -> str:
    if not text.endswith("="):
        if len(text) % 4 == 1:
            raise BuiltinError("illegal base64url string")
        text += "=" * (-len(text) % 4)
    return bytes_string(base64.urlsafe_b64decode(_checked(text, _URL_SAFE)))


@builtin("base64.is_valid")
def base64_is_valid(text: Value) -> bool:
    if type_name(text) != "string":
        return False
    try:
        _checked(text, _STANDARD)
    except BuiltinError:
        return False
    return True


def _checked(text: str, alphabet: re.Pattern[str]) -> str:
    """Go skips line breaks. It is stricter than Python about everything else."""
    compact = text.replace("\n", "").replace("\r", "")
    valid = found.end() if (found := alphabet.match(compact)) else 0
    if valid < len(compact):
        raise BuiltinError(f"illegal base64 data at input byte {valid}")
    if valid % 4:
        raise BuiltinError(f"illegal base64 data at input byte {valid - valid % 4}")
    return compact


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

"""`urlquery.*` and `uri.*`, by the rules of Go's `net/url`."""

import re
from urllib.parse import quote_from_bytes, quote_plus, unquote_to_bytes

from regate.rego.builtins.cidr import parse_address
from regate.rego.builtins.operands import check_length, elements
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError, OperandError
from regate.rego.values import Value, bytes_string, quote, string_bytes, type_name
from regate.rego.values.json_text import string_keyed

_MAX_PARAMETERS = 10_000
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2}).{0,2}", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SCHEME = re.compile(r"([A-Za-z][-+.A-Za-z0-9]*):")
_USER_INFO = re.compile(r"[-A-Za-z0-9._:~!$&'()*+,;=%@]*")
_HOST_CHARACTER = r"""[-A-Za-z0-9._~!$&'()*+,;=:\[\]<>"]"""
# In a host, only `%` itself and bytes outside ASCII may be escaped.
_HOST = re.compile(rf"(?:{_HOST_CHARACTER}|[^\x00-\x7f]|%25|%[89A-Fa-f][0-9A-Fa-f])*+")
_ZONE = re.compile(rf"(?:{_HOST_CHARACTER}|[^\x00-\x7f]|%[0-9A-Fa-f]{{2}})++")
_PORT = re.compile(r"(?::([0-9]*))?")


@builtin("urlquery.encode")
def encode(text: str) -> str:
    check_length(len(text))
    return quote_plus(string_bytes(text))


@builtin("urlquery.decode")
def decode(text: str) -> str:
    return _unescape(text.replace("+", " "))


@builtin("urlquery.encode_object")
def encode_object(parameters: dict[str, str | list[str] | frozenset[str]]) -> str:
    pairs = []
    length = 0
    for name, value in sorted(string_keyed(parameters).items()):
        for each in elements(value) if type_name(value) in ("array", "set") else [value]:
            if type_name(each) != "string":
                raise OperandError(1, "values must be string, array[string], or set[string]")
            pairs.append(f"{encode(name)}={encode(each)}")
            length += len(pairs[-1])
            check_length(length)
    return "&".join(pairs)


@builtin("urlquery.decode_object")
def decode_object(query: str) -> dict[str, list[str]]:
    if ";" in query:
        raise BuiltinError("invalid semicolon separator in query")
    if query.count("&") >= _MAX_PARAMETERS:
        raise BuiltinError("number of URL query parameters exceeded limit")
    parameters: dict[str, list[str]] = {}
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        parameters.setdefault(decode(name), []).append(decode(value))
    return parameters


def _unescape(text: str) -> str:
    if "%" not in text:
        return text
    if found := _BAD_ESCAPE.search(text):
        raise BuiltinError(f"invalid URL escape {quote(found[0])}")
    return bytes_string(unquote_to_bytes(string_bytes(text)))


@builtin("uri.is_valid")
def is_valid(uri: Value) -> bool:
    if type_name(uri) != "string" or not uri:
        return False
    try:
        parse(uri)
    except BuiltinError:
        return False
    return True


@builtin("uri.parse")
def parse(uri: str) -> dict[str, str]:
    """The parts that are not empty."""
    rest, _, fragment = uri.partition("#")
    if _CONTROL.search(rest):
        raise BuiltinError("invalid control character in URL")
    scheme = ""
    if found := _SCHEME.match(rest):
        scheme, rest = found[1].lower(), rest[found.end() :]
    rest, _, query = rest.partition("?")
    hostname = port = ""
    if rest.startswith("//") and (scheme or not rest.startswith("///")):
        authority, slash, path = rest[2:].partition("/")
        hostname, port = _parse_authority(authority)
        rest = slash + path
    elif scheme and not rest.startswith("/"):
        rest = ""  # opaque, as in `mailto:`
    elif ":" in rest.partition("/")[0]:
        raise BuiltinError("first path segment in URL cannot contain colon")
    path = _unescape(rest)
    is_usual_spelling = rest == quote_from_bytes(string_bytes(path), "$&+,/:;=@")
    parts = {
        "scheme": scheme,
        "hostname": hostname,
        "port": port,
        "path": path,
        "raw_path": path if is_usual_spelling else rest,
        "raw_query": query,
        "fragment": _unescape(fragment),
    }
    return {name: part for name, part in parts.items() if part}


def _parse_authority(authority: str) -> tuple[str, str]:
    user_info, _, host = authority.rpartition("@")
    if not _USER_INFO.fullmatch(user_info) or _BAD_ESCAPE.search(user_info):
        raise BuiltinError("invalid userinfo")
    if "[" in host[1:]:
        raise BuiltinError("invalid IP-literal")
    if host.startswith("["):
        name, bracket, tail = host[1:].rpartition("]")
        _check_ip_literal(name if bracket else "")
    else:
        colon = host.rfind(":")  # the last, since there may be several hosts: `a:1,b:2`
        name, tail = (host, "") if colon < 0 else (host[:colon], host[colon:])
        if not _HOST.fullmatch(name):
            raise BuiltinError(f"invalid character in host name {quote(name)}")
    port = _PORT.fullmatch(tail)
    if not port:
        raise BuiltinError(f"invalid port {quote(tail)} after host")
    return _unescape(name), port[1] or ""


def _check_ip_literal(literal: str) -> None:
    address, has_zone, zone = literal.partition("%25")
    if ":" not in address or parse_address(address) is None:
        raise BuiltinError("invalid IP-literal")
    if has_zone and not _ZONE.fullmatch(zone):
        raise BuiltinError(f"invalid zone {quote(zone)}")

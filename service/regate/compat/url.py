"""URLs as Go reads and writes them, which decides the host and path that OPA would use."""

import re
from dataclasses import dataclass
from urllib.parse import quote_from_bytes, unquote_to_bytes

from regate.compat.errors import GoError
from regate.compat.ip import parse_address
from regate.compat.limits import LONG_TEXT, before_reading, in_pieces, paced
from regate.compat.strings import bytes_string, quote, string_bytes

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):")
BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2}).{0,2}", re.DOTALL)
_USERINFO = re.compile(r"[A-Za-z0-9._:~!$&'()*+,;=%@-]*")
_HOST_CHARACTER = r"""[-A-Za-z0-9._~!$&'()*+,;=:\[\]<>"]"""
# In a host, only `%` itself and bytes outside ASCII may be escaped.
_HOST = re.compile(rf"(?:{_HOST_CHARACTER}|[^\x00-\x7f]|%25|%[89A-Fa-f][0-9A-Fa-f])*+")
_ZONE = re.compile(rf"(?:{_HOST_CHARACTER}|[^\x00-\x7f]|%[0-9A-Fa-f]{{2}})++")
_ESCAPED_IN_ZONE = re.compile(rf"{_HOST_CHARACTER}|[ %]")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")
_PIECE = re.compile(rb".{1,4096}[^%]*", re.DOTALL)
_PORT = re.compile(r"(?::[0-9]*)?")
_ENCODED_PATH = re.compile(r"[A-Za-z0-9._~!$&'()*+,;=:@\[\]%/?-]*")
_KEPT_IN_PATH = "$&+,/:;=@"
_KEPT_IN_FRAGMENT = _KEPT_IN_PATH + "?!()*"


@dataclass(frozen=True, slots=True)
class Url:
    """The parts as they were written. One that is absent, rather than empty, is None."""

    scheme: str
    opaque: str  # as in `urn:a:b`
    userinfo: str | None
    host: str | None  # with its port
    path: str
    query: str | None
    fragment: str

    @property
    def hostname(self) -> str:
        name = _split_port(self.host or "")[0]
        return name[1:-1] if name.startswith("[") else name

    @property
    def port(self) -> str:
        return _split_port(self.host or "")[1]

    @property
    def escaped_path(self) -> str:
        return _escaped(self.path, _KEPT_IN_PATH)

    @property
    def has_usual_path(self) -> bool:
        """Whether the path is escaped just as Go would escape it."""
        return _escape(unescape(self.path), _KEPT_IN_PATH) == self.path

    @property
    def path_and_query(self) -> str:
        return self.escaped_path + ("" if self.query is None else f"?{self.query}")

    def __str__(self) -> str:
        text = f"{self.scheme}:" if self.scheme else ""
        if self.host is not None:
            text += "//" + ("" if self.userinfo is None else f"{self.userinfo}@") + self.host
        text += self.opaque + self.path_and_query
        return text + (f"#{_escaped(self.fragment, _KEPT_IN_FRAGMENT)}" if self.fragment else "")

    def go_fields(self) -> dict[str, object]:
        """As Go's `url.URL` looks in JSON."""
        path, fragment = unescape(self.path), unescape(self.fragment)
        plain_fragment = _escape(fragment, _KEPT_IN_FRAGMENT) == self.fragment
        return {
            "Scheme": self.scheme,
            "Opaque": self.opaque,
            "User": None if self.userinfo is None else {},
            "Host": self.host or "",
            "Path": path,
            "RawPath": "" if self.has_usual_path else self.path,
            "OmitHost": bool(self.scheme and self.host is None and self.path),
            "ForceQuery": self.query == "",
            "RawQuery": self.query or "",
            "Fragment": fragment,
            "RawFragment": "" if plain_fragment else self.fragment,
        }


def parse_url(text: str) -> Url:
    before_reading(text)
    try:
        return _parse(text)
    except GoError as error:
        raise GoError(f"parse {quote(text)}: {error}") from None


def unescape(text: str) -> str:
    if "%" not in text and text.isascii():
        return text
    raw = string_bytes(text)
    # Cut before a `%`, so that no escape is split.
    pieces = _PIECE.findall(raw) if len(raw) > LONG_TEXT else [raw]
    return bytes_string(b"".join(map(unquote_to_bytes, paced(pieces))))


def unescape_strictly(text: str) -> str:
    if "%" not in text:
        return text
    if bad := BAD_ESCAPE.search(text):
        raise GoError(f"invalid URL escape {quote(bad[0])}")
    return unescape(text)


def _parse(text: str) -> Url:
    rest, _, fragment = text.partition("#")
    if _CONTROL.search(rest):
        raise GoError("net/url: invalid control character in URL")
    if rest.startswith(":"):
        raise GoError("missing protocol scheme")
    scheme = opaque = ""
    if match := _SCHEME.match(rest):
        scheme, rest = match[1].lower(), rest[match.end() :]
    rest, mark, query = rest.partition("?")
    userinfo = host = None
    if rest.startswith("//") and (scheme or not rest.startswith("///")):
        authority, slash, rest = rest[2:].partition("/")
        rest = slash + rest
        userinfo, host = _parse_authority(authority)
    elif scheme and not rest.startswith("/"):
        opaque, rest = rest, ""
    elif ":" in rest.partition("/")[0]:
        raise GoError("first path segment in URL cannot contain colon")
    for part in (userinfo, host, rest, fragment):
        unescape_strictly(part or "")
    return Url(scheme, opaque, userinfo, host, rest, query if mark else None, fragment)


def _parse_authority(authority: str) -> tuple[str | None, str]:
    userinfo, at, host = authority.rpartition("@")
    if "[" in host[1:]:
        raise GoError(f"invalid host {quote(host)}")
    if host.startswith("["):
        literal, bracket, port = host[1:].rpartition("]")
        if not bracket or not _is_ip_literal(literal):
            raise GoError(f"invalid host {quote(host)}")
    else:
        colon = host.rfind(":")  # the last, since there may be several hosts: `a:1,b:2`
        name, port = (host, "") if colon < 0 else (host[:colon], host[colon:])
        if bad := _HOST.sub("", name, count=1):
            raise GoError(f"invalid character {quote(bad[0])} in host name")
    if not _PORT.fullmatch(port):
        raise GoError(f"invalid port {quote(port)} after host")
    if not _USERINFO.fullmatch(userinfo):
        raise GoError("net/url: invalid userinfo")
    return (userinfo if at else None), host


def _is_ip_literal(literal: str) -> bool:
    address, has_zone, zone = literal.partition("%25")
    if ":" not in address or parse_address(address) is None or bool(has_zone) != bool(zone):
        return False
    escaped = map(unescape, _ESCAPE.findall(zone))
    return not zone or bool(_ZONE.fullmatch(zone) and all(map(_ESCAPED_IN_ZONE.match, escaped)))


def _split_port(host: str) -> tuple[str, str]:
    name, colon, port = host.rpartition(":")
    return (name, port) if colon and "]" not in port else (host, "")


def _escaped(written: str, kept: str) -> str:
    return written if _ENCODED_PATH.fullmatch(written) else _escape(unescape(written), kept)


def _escape(text: str, kept: str) -> str:
    if len(text) > LONG_TEXT:
        return "".join([_escape(piece, kept) for piece in in_pieces(text)])
    return quote_from_bytes(string_bytes(text), kept)


def escape_query(text: str) -> str:
    return _escape(text, " ").replace(" ", "+")

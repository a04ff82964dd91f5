"""URLs as Go reads and writes them, which decides the host and path that OPA would use."""

import re
from dataclasses import dataclass
from urllib.parse import quote_from_bytes, unquote_to_bytes

from regate.rego.errors import BuiltinError
from regate.rego.values import bytes_string, quote, string_bytes

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):")
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2}).{0,2}", re.DOTALL)
_USERINFO = re.compile(r"[A-Za-z0-9._:~!$&'()*+,;=%@-]*")
_BAD_IN_HOST = re.compile(r"[ #/?@\\^`{|}]|%[0-7](?<!%2(?=5))")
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
        return _split_port(self.host or "")[0].removeprefix("[").removesuffix("]")

    @property
    def port(self) -> str:
        return _split_port(self.host or "")[1]

    @property
    def escaped_path(self) -> str:
        return _escaped(self.path, _KEPT_IN_PATH)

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
            "RawPath": "" if _escape(path, _KEPT_IN_PATH) == self.path else self.path,
            "OmitHost": bool(self.scheme and self.host is None and self.path),
            "ForceQuery": self.query == "",
            "RawQuery": self.query or "",
            "Fragment": fragment,
            "RawFragment": "" if plain_fragment else self.fragment,
        }


def parse_url(text: str) -> Url:
    try:
        return _parse(text)
    except ValueError as error:
        raise BuiltinError(f"parse {quote(text)}: {error}") from None


def unescape(text: str) -> str:
    return bytes_string(unquote_to_bytes(string_bytes(text)))


def _parse(text: str) -> Url:
    rest, _, fragment = text.partition("#")
    if _CONTROL.search(rest):
        raise ValueError("net/url: invalid control character in URL")
    if rest.startswith(":"):
        raise ValueError("missing protocol scheme")
    scheme = opaque = ""
    if match := _SCHEME.match(rest):
        scheme, rest = match[1].lower(), rest[match.end() :]
    rest, mark, query = rest.partition("?")
    userinfo = host = None
    if rest.startswith("//") and (scheme or not rest.startswith("///")):
        authority, slash, rest = rest[2:].partition("/")
        rest = slash + rest
        userinfo, host = _parse_authority(authority, scheme)
    elif scheme and not rest.startswith("/"):
        opaque, rest = rest, ""
    elif ":" in rest.partition("/")[0]:
        raise ValueError("first path segment in URL cannot contain colon")
    for part in (userinfo, host, rest, fragment):
        if part and (bad := _BAD_ESCAPE.search(part)):
            raise ValueError(f"invalid URL escape {quote(bad[0])}")
    return Url(scheme, opaque, userinfo, host, rest, query if mark else None, fragment)


def _parse_authority(authority: str, scheme: str) -> tuple[str | None, str]:
    userinfo, at, host = authority.rpartition("@")
    name, port = _split_port(host)
    if not re.fullmatch("[0-9]*", port):
        raise ValueError(f"invalid port {quote(':' + port)} after host")
    # Other schemes may list several hosts, as in `a:1,b:2`.
    is_listed = ":" in name and not name.startswith("[") and scheme in ("http", "https")
    if is_listed or not re.fullmatch(r"\[[0-9A-Fa-f.]*+:[^\[\]]*\]|[^\[\]]*", name):
        raise ValueError(f"invalid host {quote(host)}")
    if bad := _BAD_IN_HOST.search(host):
        raise ValueError(f"invalid character {quote(bad[0][0])} in host name")
    if not _USERINFO.fullmatch(userinfo):
        raise ValueError("net/url: invalid userinfo")
    return (userinfo if at else None), host


def _split_port(host: str) -> tuple[str, str]:
    name, colon, port = host.rpartition(":")
    return (name, port) if colon and "]" not in port else (host, "")


def _escaped(written: str, kept: str) -> str:
    return written if _ENCODED_PATH.fullmatch(written) else _escape(unescape(written), kept)


def _escape(text: str, kept: str) -> str:
    return quote_from_bytes(string_bytes(text), safe=kept)

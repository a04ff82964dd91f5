"""Kubernetes' URL library."""

from contextlib import suppress

from regate.admission.cel.registry import function, method
from regate.admission.cel.values import Opaque
from regate.compat.errors import GoError
from regate.compat.url import parse_url, unescape, unescape_strictly


class URL(Opaque):
    pass


@function("isURL")
def is_url(text: str) -> bool:
    """Go's test of a request's target: it is absolute or a path, and `#` is nothing special."""
    target, mark, query = text.partition("?")
    if target.startswith("/"):
        target = f"http://host{target}"
    with suppress(GoError):
        # A `{` stands in for it: that too is refused in a host, and accepted in a path.
        parsed = parse_url(f"{target}{mark}{query}".replace("#", "{"))
        return text == "*" or bool(parsed.scheme)
    return False


@function("url")
def url(text: str) -> URL:
    with suppress(GoError):
        if is_url(text):
            return URL(str(parse_url(text)))
    raise ValueError(f"not an absolute URL or path: {text!r}")


@method("getScheme")
def scheme(value: URL) -> str:
    return parse_url(value.text).scheme


@method("getHost")
def host(value: URL) -> str:
    return unescape(parse_url(value.text).host or "")


@method("getHostname")
def hostname(value: URL) -> str:
    return unescape(parse_url(value.text).hostname)


@method("getPort")
def port(value: URL) -> str:
    return parse_url(value.text).port


@method("getEscapedPath")
def escaped_path(value: URL) -> str:
    return parse_url(value.text).escaped_path


@method("getQuery")
def query(value: URL) -> dict[str, list[str]]:
    """As in Go, a malformed pair is left out."""
    found: dict[str, list[str]] = {}
    for pair in (parse_url(value.text).query or "").split("&"):
        with suppress(GoError):
            if pair and ";" not in pair:
                key, text = map(unescape_strictly, pair.replace("+", " ").partition("=")[::2])
                found.setdefault(key, []).append(text)
    return found

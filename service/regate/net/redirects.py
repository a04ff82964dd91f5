"""The request that follows a redirect."""

from dataclasses import replace
from urllib.parse import urljoin

from regate.rego.builtins.go_url import Url, parse_url
from regate.rego.runtime.host import HttpRequest

REDIRECT_STATUSES = (301, 302, 303, 307, 308)

_KEEPS_METHOD = (307, 308)
_CREDENTIAL_HEADERS = frozenset(
    {"Authorization", "Www-Authenticate", "Cookie", "Cookie2"}
    | {"Proxy-Authorization", "Proxy-Authenticate"}
)
_BODY_HEADERS = frozenset(
    {"Content-Type", "Content-Encoding", "Content-Language", "Content-Location"}
)


def redirected(first: HttpRequest, last: HttpRequest, status: int, location: str) -> HttpRequest:
    """Credentials go no further once a redirect leaves the first host and its subdomains."""
    is_absolute = bool(parse_url(location).scheme)
    source = parse_url(last.url)
    target = parse_url(location if is_absolute else urljoin(last.url, location))
    dropped = {"Host"} if is_absolute else set()
    if not _is_within(target.hostname.lower(), parse_url(first.url).hostname.lower()):
        dropped |= _CREDENTIAL_HEADERS
    if status not in _KEEPS_METHOD:
        last = replace(last, method="HEAD" if last.method == "HEAD" else "GET", body=b"")
        dropped |= _BODY_HEADERS
    headers = {name: value for name, value in last.headers.items() if name not in dropped}
    headers.pop("Referer", None)
    if (source.scheme, target.scheme) != ("https", "http"):
        headers["Referer"] = first.headers.get("Referer") or _without_user(source)
    return replace(last, url=str(target), headers=headers)


def _is_within(host: str, domain: str) -> bool:
    return host == domain or (":" not in host and host.endswith(f".{domain}"))


def _without_user(url: Url) -> str:
    return str(replace(url, userinfo=None))

"""Which request follows a redirect, and which credentials go with it.

There are two rules. `http.send` has Go's, to match OPA. Regate's own requests have a stricter one.
"""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urljoin

from regate.net.errors import HttpError
from regate.net.messages import Request, Response
from regate.rego.builtins.go_url import Url, parse_url
from regate.rego.errors import BuiltinError

_KEEPS_METHOD = (307, 308)
_CREDENTIAL_HEADERS = frozenset(
    {"Authorization", "Www-Authenticate", "Cookie", "Cookie2"}
    | {"Proxy-Authorization", "Proxy-Authenticate"}
)
_BODY_HEADERS = frozenset(
    {"Content-Type", "Content-Encoding", "Content-Language", "Content-Location"}
)


def go_redirect(first: Request, response: Response) -> Request:
    """Credentials go no further once a redirect leaves the first host and its subdomains."""
    last, target = response.request, _target(response)
    dropped = {"Host"} if parse_url(response.header("location")).scheme else set()
    if not _is_within(target.hostname.lower(), first.url.hostname.lower()):
        dropped |= _CREDENTIAL_HEADERS
    if response.status not in _KEEPS_METHOD:
        last = replace(last, method="HEAD" if last.method == "HEAD" else "GET", body=b"")
        dropped |= _BODY_HEADERS
    headers = {name: value for name, value in last.headers.items() if name not in dropped}
    headers.pop("Referer", None)
    if (last.url.scheme, target.scheme) != ("https", "http"):
        headers["Referer"] = first.headers.get("Referer") or str(replace(last.url, userinfo=None))
    return replace(last, url=target, headers=headers)


def strict_redirect(
    first: Request, public_headers: Mapping[str, str], response: Response
) -> Request | None:
    """Another scheme, host or port gets only `public_headers`, and no client certificate."""
    if first.method not in ("GET", "HEAD") and response.status not in _KEEPS_METHOD:
        return None  # the next request would be a GET, without the body that was to be delivered
    try:
        target = _target(response)
    except (BuiltinError, ValueError):
        raise HttpError("redirected to an invalid URL") from None
    if target.scheme not in ("https", response.request.url.scheme):
        shown = replace(target, userinfo=None, query=None, fragment="")
        raise HttpError(f"refused a redirect to {shown}, which is not HTTPS")
    if is_same_origin(target, first.url):
        return replace(first, url=target)
    return replace(first, url=target, headers=public_headers, tls=replace(first.tls, identity=b""))


def is_same_origin(one: Url, other: Url) -> bool:
    def origin(url: Url) -> tuple[str, str, str]:
        port = url.port.lstrip("0") or ("80" if url.scheme == "http" else "443")
        return url.scheme, url.hostname.lower(), port

    return origin(one) == origin(other)


def _target(response: Response) -> Url:
    location = response.header("location")
    url = parse_url(location)
    return url if url.scheme else parse_url(urljoin(str(response.request.url), location))


def _is_within(host: str, domain: str) -> bool:
    return host == domain or (":" not in host and host.endswith(f".{domain}"))

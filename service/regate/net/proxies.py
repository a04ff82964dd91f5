"""`HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, which OPA also obeys."""

from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment

import httpcore

from regate.compat.url import Url, parse_url
from regate.net.errors import SettingsError
from regate.net.messages import login_of, port_of
from regate.net.tls import TlsSettings, make_context
from regate.rego.errors import BuiltinError
from regate.rego.values import string_bytes


class Proxies:
    def __init__(self) -> None:
        self._by_scheme = getproxies_environment()
        exemptions = self._by_scheme.get("no", "").lower().split(",")
        self._exemptions = [entry.strip() for entry in exemptions if entry.strip()]

    def address_for(self, url: Url) -> str | None:
        address = self._by_scheme.get(url.scheme)
        if not address:
            return None
        host, port = url.hostname.lower(), port_of(url)
        exemptions = ("127.0.0.0/8", "::1", *self._exemptions)
        if host == "localhost" or any(_exempts(entry, host, port) for entry in exemptions):
            return None
        return address if "://" in address else f"http://{address}"


def make_proxy(address: str, *, only_http: bool) -> httpcore.Proxy:
    """The error does not repeat the address, which may hold a password."""
    schemes = ("http",) if only_http else ("http", "https", "socks5", "socks5h")
    with suppress(BuiltinError, ValueError):
        url = parse_url(address)
        if url.scheme in schemes and url.host and url.host.isascii():
            if url.scheme.startswith("socks") and not find_spec("socksio"):
                raise SettingsError("a SOCKS proxy needs `pip install socksio`")
            user, password = map(string_bytes, login_of(url))
            return httpcore.Proxy(
                f"{url.scheme}://{url.host}",
                auth=(user, password) if url.userinfo else None,
                ssl_context=make_context(TlsSettings()) if url.scheme == "https" else None,
            )
    raise SettingsError(
        "a proxy's address must be an http://, https:// or socks5:// URL",
        "the address in HTTP_PROXY or HTTPS_PROXY must be an http:// URL",
        stricter_than_go=True,
    )


def _exempts(entry: str, host: str, port: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry.removesuffix(f":{port}").strip("[]").removeprefix("*")
    return entry == "*" or host == domain or host.endswith("." + domain.removeprefix("."))

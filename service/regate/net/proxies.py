"""`HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, which OPA also obeys."""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment

import httpcore

from regate.net.messages import basic_credentials
from regate.rego.builtins.go_url import Url, parse_url
from regate.rego.builtins.refusals import unsupported
from regate.rego.errors import BuiltinError


class Proxies:
    def __init__(self) -> None:
        self._by_scheme = getproxies_environment()
        exemptions = self._by_scheme.get("no", "").lower().split(",")
        self._exemptions = [entry.strip() for entry in exemptions if entry.strip()]

    def address_for(self, url: Url) -> str | None:
        address = self._by_scheme.get(url.scheme)
        if not address:
            return None
        host = url.hostname.lower()
        port = url.port or ("443" if url.scheme == "https" else "80")
        exemptions = ("127.0.0.0/8", "::1", *self._exemptions)
        if host == "localhost" or any(_exempts(entry, host, port) for entry in exemptions):
            return None
        return address if "://" in address else f"http://{address}"


def make_proxy(address: str) -> httpcore.Proxy:
    """The error does not repeat the address, which may hold a password."""
    with suppress(BuiltinError):
        url = parse_url(address)
        if url.scheme == "http" and url.host and url.host.isascii():
            login = (
                [("Proxy-Authorization", basic_credentials(url.userinfo))] if url.userinfo else []
            )
            return httpcore.Proxy(f"http://{url.host}", headers=login)
    raise unsupported("http.send: the address in HTTP_PROXY or HTTPS_PROXY must be an http:// URL")


def _exempts(entry: str, host: str, port: str) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry.removesuffix(f":{port}").strip("[]").removeprefix("*")
    return entry == "*" or host == domain or host.endswith("." + domain.removeprefix("."))

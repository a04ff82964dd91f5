import os

import pytest

from regate.compat.url import parse_url
from regate.net.proxies import Proxies
from regate.rego.errors import RegoError
from tests.support.certificates import authority, issue
from tests.support.judged_calls import call
from tests.support.web import serving


@pytest.fixture(autouse=True)
def no_inherited_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("exemptions", "url", "is_proxied"),
    [
        ("", "http://a.test", True),
        ("", "https://a.test", False),
        ("", "http://localhost", False),
        ("", "http://127.0.0.2", False),
        ("*", "http://a.test", False),
        ("b.test, A.test", "http://x.a.test", False),
        ("a.test", "http://xa.test", True),
        (".a.test", "http://a.test", True),
        ("*.a.test", "http://x.a.test", False),
        ("a.test:80", "http://a.test", False),
        ("a.test:80", "http://a.test:81", True),
        ("192.0.2.0/24", "http://192.0.2.9", False),
        ("192.0.2.0/24", "http://[2001:db8::1]", True),
    ],
)
def test_exemptions(monkeypatch, exemptions, url, is_proxied):
    monkeypatch.setenv("HTTP_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", exemptions)
    wanted = "http://proxy.test:3128" if is_proxied else None
    assert Proxies().address_for(parse_url(url)) == wanted


def test_a_request_goes_through_the_proxy(monkeypatch):
    with serving() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url(host="a:b@127.0.0.1"))
        _, target, headers, _ = call("http.send", {"method": "get", "url": "http://a.test/x"})[
            "body"
        ]
    assert (target, headers["proxy-authorization"]) == ("http://a.test/x", "Basic YTpi")


def test_tls_is_verified_through_a_tunnel(monkeypatch, tmp_path):
    root = authority()
    request = {"method": "get", "tls_ca_cert": root.pem, "raise_error": False}
    with serving() as proxy:
        proxy.tunnel_tls = issue("far", root, hosts=["a.test"]).server_context(tmp_path)
        monkeypatch.setenv("HTTPS_PROXY", proxy.url())
        right = call("http.send", request | {"url": "https://a.test/x"})
        wrong = call("http.send", request | {"url": "https://b.test/x"})
    assert [each["target"] for each in proxy.requests] == ["a.test:443", "/x", "b.test:443"]
    assert right["status_code"] == 200
    assert "failed to verify certificate" in wrong["error"]["message"]


@pytest.mark.parametrize("scheme", ["https", "socks5"])
def test_a_proxy_of_another_kind_ends_the_decision(monkeypatch, scheme):
    with serving() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url().replace("http", scheme))
        with pytest.raises(RegoError, match="must be an http:// URL"):
            call("http.send", {"method": "get", "url": "http://a.test", "raise_error": False})

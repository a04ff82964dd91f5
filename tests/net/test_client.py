"""What every caller of the one HTTP client relies on."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from regate.compat.url import parse_url
from regate.net.client import Client
from regate.net.errors import HttpError, SettingsError
from regate.net.messages import Request
from regate.net.tls import TlsSettings
from tests.support.certificates import authority, issue
from tests.support.web import serving

ROOT = authority()
TRUST = TlsSettings(authorities=(ROOT.pem.encode(),))


@pytest.fixture
def tls(tmp_path):
    return issue("server", ROOT, hosts=["127.0.0.1"]).server_context(tmp_path)


@pytest.fixture
def client():
    with closing(Client()) as client:
        yield client


def fetch(client, url, *, seconds=30, method="GET", body=b"", tls=TRUST):
    request = Request(method=method, url=parse_url(url), body=body, tls=tls)
    with client.send(request, seconds) as response:
        return response.read(2**24)


def test_a_large_body_crosses_tls_both_ways_on_one_connection(client, tls):
    with serving(tls=tls) as server:
        for body in (b"ab" * 2**20, b"cd" * 2**20):
            echo = json.loads(fetch(client, server.url(), method="POST", body=body))
            assert echo[3].encode() == body
    assert len({request["peer"] for request in server.requests}) == 1


@pytest.mark.parametrize("start", ["HTTP/1.1 200 OK\r\nX-Slow: ", "HTTP/1.1 200 OK\r\n\r\n"])
def test_the_deadline_holds_over_tls(client, tls, start):
    with serving(tls=tls) as server, pytest.raises(HttpError, match="timed out"):
        fetch(client, server.url(drip=start), seconds=0.3)


def test_a_body_that_is_cut_short_over_tls_is_an_error(client, tls):
    with serving(tls=tls) as server, pytest.raises(HttpError, match="cut short"):
        fetch(client, server.url(missing_bytes=1))


def test_threads_never_lose_a_connection_to_each_other(client):
    """A POST is not repeated, so a connection that is closed under it shows as an error."""

    def echo(number):
        return json.loads(fetch(client, server.url(), method="POST", body=b"%d" % number))[3]

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with serving() as server, ThreadPoolExecutor(48) as threads:
            assert list(threads.map(echo, range(1000))) == [*map(str, range(1000))]
    finally:
        sys.setswitchinterval(usual)
    assert len({request["peer"] for request in server.requests}) <= 48


def test_failed_handshakes_in_a_tunnel_use_nothing_up(tls):
    with serving() as proxy, closing(Client(proxy=proxy.url())) as client:
        proxy.tunnel_tls = tls
        for _ in range(12):  # more than httpcore's pool would hold
            with pytest.raises(HttpError, match="not trusted"):
                fetch(client, "https://a.test/")


def test_an_unusable_proxy_is_refused_without_showing_its_password():
    with serving() as server, pytest.raises(SettingsError, match="proxy's address") as raised:
        fetch(Client(proxy="ftp://ada:hunter2@127.0.0.1"), server.url())
    assert "hunter2" not in str(raised.value)
    assert not server.requests

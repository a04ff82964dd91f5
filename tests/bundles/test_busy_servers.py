"""A server that answers 429 is asked again when it says, and no sooner."""

import json
from email.utils import formatdate
from time import monotonic, time

import pytest

from regate import Policy
from regate.kube.client import ClusterClient
from regate.kube.errors import ClusterError
from regate.kube.kubeconfig import ClusterConfig, User
from regate.kube.kubeconfig import Server as ApiServer
from regate.net.messages import retry_after
from tests.support.bundle_server import bundle_server, numbered, quick
from tests.support.server import Server


def busy(*waits):
    """Refuses a request for each wait, and notes when each request came."""
    times, left = [], list(waits)

    def respond(*_):
        times.append(monotonic())
        return (429, {"Retry-After": left.pop(0)}) if left else None

    return respond, times


@pytest.mark.parametrize(
    ("status", "header", "want"),
    [(429, "3", 3), (503, "3", 3), (500, "3", None), (429, "soon", None), (429, "9" * 400, 3600)],
)
def test_the_header(status, header, want):
    assert retry_after(status, header) == want


def test_the_header_as_a_date():
    assert 50 < retry_after(429, formatdate(time() + 100, usegmt=True)) <= 100


@pytest.mark.parametrize("form", ["{} 00:00:00 GMT", "2030 {}:00:00 GMT", "2030 00:00:00 +{}"])
def test_a_date_with_a_vast_number_asks_for_no_wait(form):
    assert retry_after(429, f"Tue, 01 Jan {form.format('9' * 30)}") is None


def test_a_download_waits():
    respond, times = busy("1")
    with bundle_server(numbered(1), respond=respond) as remote:
        assert Policy.load(remote.url).evaluate("p/n") == 1
    assert times[1] - times[0] >= 1


def test_a_poll_keeps_away_for_a_long_wait(tmp_path):
    with bundle_server(numbered(1)) as remote, Server(remote.url, *quick(tmp_path)) as server:
        remote.respond, times = busy("600")
        assert "429" in server.wait_for_log("bundle download failed")["error"]
        remote.stopping.wait(0.5)  # many polls, at the usual pace
        assert (len(times), server.decide("p/n")) == (1, 1)


def test_the_api_server_is_asked_again():
    respond, times = busy("1", "0", "600")
    with bundle_server(json.dumps({"kind": "Status"}).encode(), respond=respond) as api:
        client = ClusterClient(ClusterConfig(ApiServer(api.origin), User()))
        with pytest.raises(ClusterError, match="429"):
            client.get("/api")
        assert client.get("/api") == {"kind": "Status"}
    assert (len(times), times[1] - times[0] >= 1) == (4, True)

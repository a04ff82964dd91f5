import re
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.admission_bundle import (
    NEEDS_LABEL,
    config_map,
    needs_label,
    review_of,
    write_objects,
)
from tests.support.server import Server, wait_until, write_bundle
from tests.support.web import in_background

LIVE = """package p
default allow := false
allow if input.user == "ada"
fetched := http.send({"method": "get", "url": input.url}).status_code
other := 1
drawn := [uuid.rfc4122("a"), time.now_ns()]
written := data.written
"""
CANDIDATE = LIVE.replace('"ada"', '"bob"').replace(
    "other := 1", 'other := http.send({"method": "get", "url": input.url}).status_code'
)
ROOTS = {".manifest": {"roots": ["p"]}}


def outcomes(server):
    text = server.http.get("/metrics").text
    counts = re.findall(r'regate_shadow_decisions_total\{outcome="(\w+)"\} (\S+)', text)
    return {outcome: float(count) for outcome, count in counts if float(count)}


def outcomes_of(server, decisions):
    wait_until(lambda: sum(outcomes(server).values()) >= decisions, "the shadow")
    return outcomes(server)


@pytest.fixture
def site(tmp_path):
    """Serves a folder, and notes each request."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            web.requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as web:
        web.requests, web.url = [], f"http://127.0.0.1:{web.server_port}"
        with in_background(web):
            yield web


def start(folder, candidate, *flags):
    live = write_bundle(folder / "live", {"p.rego": LIVE, **ROOTS})
    shadow = write_bundle(folder / "candidate", {"p.rego": candidate, **ROOTS})
    return Server(live, "--shadow", shadow, *flags)


def test_differences_are_reported_and_no_answer_changes(tmp_path, site):
    write_objects(tmp_path / "live", NEEDS_LABEL, needs_label("owner"))
    write_objects(tmp_path / "candidate", NEEDS_LABEL, needs_label("team"))
    with start(tmp_path, CANDIDATE, "--allow-writes") as server:
        server.wait_for_log("shadow candidate loaded")
        for user, answer in [("ada", True), ("bob", False), ("eve", False)]:
            assert server.decide("p/allow", {"user": user, "password": "hunter2"}) is answer
        assert server.decide("p/fetched", {"url": site.url}) == 200
        assert server.decide("p/other", {"url": site.url}) == 1
        assert server.decide("p/drawn", {})
        server.http.put("/v1/data/written", json=7).raise_for_status()
        assert server.decide("p/written") == 7
        review = server.http.post("/v1/admit", json=review_of(config_map("owner"))).json()
        assert review["response"]["allowed"]
        want = {"newly_allowed": 1, "newly_denied": 2, "unreliable": 1, "unchanged": 4}
        assert outcomes_of(server, 8) == want
        assert server.stop() == 0
    assert site.requests == ["/"]
    assert [(each["path"], each["direction"]) for each in server.logged("shadow difference")] == [
        ("p/allow", "newly_denied"),
        ("p/allow", "newly_allowed"),
        ("admission:admit", "newly_denied"),
    ]
    assert server.logged("shadow totals")[0]["newly_allowed"] == 1
    assert "hunter2" not in "".join(server.lines)


def test_the_candidate_has_the_policies_that_clients_wrote(tmp_path):
    with start(tmp_path, CANDIDATE, "--allow-writes") as server:
        server.wait_for_log("shadow candidate loaded")
        own = "package own\nx := data.p.allow\ny := 1"
        server.http.put("/v1/policies/own", content=own).raise_for_status()
        assert (server.decide("own/x", {"user": "bob"}), server.decide("own/y")) == (False, 1)
        assert outcomes_of(server, 2) == {"newly_allowed": 1, "unchanged": 1}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_broken_candidate_is_followed_until_it_is_mended(tmp_path, workers):
    with start(tmp_path, "package p\nallow if {", "--workers", workers) as server:
        assert "rego_parse_error" in server.wait_for_log("shadow candidate failed")["error"]
        assert server.decide("p/allow", {"user": "bob"}) is False
        assert server.http.get("/health?bundles").is_success

        def is_noticed():
            assert server.decide("p/allow", {"user": "bob"}) is False
            return server.logged("shadow difference")

        write_bundle(tmp_path / "candidate", {"p.rego": CANDIDATE})
        assert wait_until(is_noticed, "the mended candidate")[0]["direction"] == "newly_allowed"
        wait_until(lambda: outcomes(server).keys() == {"skipped", "newly_allowed"}, "the metrics")
        assert server.stop() == 0
    assert sum(each["skipped"] for each in server.logged("shadow totals")) > 0
    assert all(each["role"] == "candidate" for each in server.logged("reload failed"))


def test_a_remote_candidate_may_be_absent_at_the_start(tmp_path, site):
    live = write_bundle(tmp_path / "live", {"p.rego": LIVE})
    flags = ["--shadow", f"{site.url}/next.tar.gz", "--bundle-poll=50ms", "--no-bundle-cache"]
    with Server(live, *flags) as server:
        assert "404" in server.wait_for_log("shadow candidate failed")["error"]
        with tarfile.open(tmp_path / "part", "w:gz") as archive:
            archive.add(write_bundle(tmp_path / "next", {"p.rego": CANDIDATE}) / "p.rego", "p.rego")
        (tmp_path / "part").rename(tmp_path / "next.tar.gz")
        server.wait_for_log("shadow candidate loaded")
        assert server.decide("p/allow", {"user": "bob"}) is False
        assert outcomes_of(server, 1) == {"newly_allowed": 1}


def test_a_slow_candidate_makes_decisions_be_skipped_and_counted(tmp_path):
    endless = "package p\nallow if { r := numbers.range(1, 99999); r[_] + r[_] == input.n }"
    with start(tmp_path, endless, "--shadow-queue=2", "--decision-timeout=10m") as server:
        server.wait_for_log("shadow candidate loaded")
        for _ in range(10):
            assert server.decide("p/allow", {"user": "ada", "n": 0}) is True
        assert outcomes(server)["skipped"] in (7, 8)
        assert server.stop() == 0

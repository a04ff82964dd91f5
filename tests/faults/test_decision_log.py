"""The decision log through faults. Every answer's ID must be logged, or counted as dropped."""

import json
import os
import resource
import threading
from contextlib import contextmanager, suppress

import grpc
import httpx
import pytest

from tests.support.collector import collecting, metric, read_log
from tests.support.faults import calling, rounds
from tests.support.server import PATIENCE, Server, json_request, wait_until, write_bundle

DROPPED, WRITTEN = "regate_decision_log_dropped_total", "regate_decision_log_written_total"


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path / "bundle", {"p.rego": "package p\nx := true"})


@contextmanager
def busy_clients(server):
    """Gives the IDs of the decisions answered. Each client goes on until it is turned away."""
    ids = []

    def over_grpc():
        return server.stub.Decide(json_request("p/x", 1), timeout=PATIENCE).decision_id

    def over_http():
        return server.http.post("/v1/data/p/x", json={"input": 1}).json()["decision_id"]

    def call(ask):
        with suppress(grpc.RpcError, httpx.TransportError):
            while True:
                ids.append(ask())

    over = [over_grpc, over_http] * 2
    threads = [threading.Thread(target=call, args=(ask,), daemon=True) for ask in over]
    ids.append(over_http())
    for thread in threads:
        thread.start()
    yield ids
    for thread in threads:
        thread.join(PATIENCE)


def closing_account(server):
    assert server.stop() == 0
    closed = server.wait_for_log("the decision log is closed")
    reported = sum(each["count"] for each in server.logged("decision records were dropped"))
    assert reported == closed["dropped"]
    return closed["written"], closed["dropped"]


def test_sigterm_under_load(bundle, tmp_path):
    for number in rounds(share=0.05):
        log = tmp_path / f"log-{number}"
        with collecting() as collector:
            flags = ["--decision-log", log, "--decision-log-url", collector.url]
            with Server(bundle, *flags) as server, busy_clients(server) as ids:
                wait_until(lambda: len(ids) > 500, "load")
                assert server.stop() == 0
        # Both ways: nothing that was decided went unanswered, and no answer went unlogged.
        assert sorted(record["decision_id"] for record in read_log(log)) == sorted(ids)
        assert collector.records == read_log(log)


@pytest.mark.parametrize("status", [None, 503], ids=["hanging-up", "failing"])
def test_the_sink_is_down_then_back(bundle, status):
    with collecting() as collector:
        flags = ["--decision-log-url", collector.url, "--decision-log-max-delay=50ms"]
        with Server(bundle, *flags, "--decision-log-buffer-size=32KiB") as server:
            with calling(server, "p/x"):
                for number in rounds(share=0.05):
                    dropped, collector.status = metric(server, DROPPED), status
                    wait_until(lambda: metric(server, "regate_decision_log_failing"), "failure")
                    wait_until(lambda was=dropped: metric(server, DROPPED) > was, "a full buffer")
                    collector.status = 200
                    again = "the decision log is being written again"
                    wait_until(lambda n=number, e=again: len(server.logged(e)) >= n, "recovery")
            decided = metric(server, "regate_decisions_total")
            written, dropped = closing_account(server)
    ids = [record["decision_id"] for record in collector.records]
    assert len(ids) == len(set(ids)) == written == decided - dropped


def test_a_sink_that_hangs_delays_neither_decisions_nor_the_exit(bundle):
    with collecting() as collector:
        collector.answering.clear()
        with Server(bundle, "--decision-log-url", collector.url, "--shutdown-grace=1s") as server:
            with calling(server, "p/x") as calls:
                for _ in rounds(share=0.02, least=5):
                    calls.go_on()
            decided = metric(server, "regate_decisions_total")
            assert closing_account(server) == (0, decided)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_the_disk_is_full_then_freed(bundle, tmp_path):
    log, unlimited = tmp_path / "log", resource.RLIM_INFINITY
    with Server(bundle, "--decision-log", log) as server:
        with calling(server, "p/x") as calls:
            for number in rounds(share=0.05):
                room = log.stat().st_size + 1001
                resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, unlimited))
                wait_until(lambda: metric(server, "regate_decision_log_failing"), "failure")
                calls.go_on()
                resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
                again = "the decision log is being written again"
                wait_until(lambda n=number, e=again: len(server.logged(e)) >= n, "recovery")
        decided = metric(server, "regate_decisions_total")
        assert closing_account(server) == (decided, 0)
    assert server.logged("the decision log cannot be written")[0]["error"] == "file too large"
    ids, lines = set(), log.read_bytes().splitlines()
    for line in lines:
        with suppress(ValueError):
            ids.add(json.loads(line)["decision_id"])
    assert len(ids) == decided >= len(lines) - number  # at most one line was cut short each time


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_the_disk_stays_full(bundle):
    with Server(bundle, "--decision-log=/dev/full") as server:
        with calling(server, "p/x") as calls:
            failure = server.wait_for_log("the decision log cannot be written")
            calls.go_on()
        decided = metric(server, "regate_decisions_total")
        assert closing_account(server) == (0, decided)
    assert failure["error"] == "no space left on device"

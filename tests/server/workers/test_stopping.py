"""No worker outlives its server."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.certificates import issue
from tests.support.server import PATIENCE, fail_to_start, wait_until, write_bundle
from tests.support.workers import (
    HttpConnection,
    connections,
    has_exited,
    serving_pids,
    two_workers,
)


def refuses(server):
    try:
        HttpConnection(server).close()
    except (FileNotFoundError, ConnectionError):
        return True
    return False


def test_sigterm_drains_every_worker_of_a_unix_socket(tmp_path):
    path, site = tmp_path / "http", tmp_path / "site"
    with two_workers(tmp_path, f"--http=unix:{path}", "--decision-timeout=1m") as server:
        # One that stops alone leaves the socket to the other, and to its successor.
        os.kill(serving_pids(server)[0], signal.SIGTERM)
        server.wait_for_log("a worker was replaced")
        with connections(server) as each, ThreadPoolExecutor() as threads:
            calls = [threads.submit(one.decide, "who/held") for one in each]
            wait_until(lambda: len(list(site.glob("held-*"))) == 2, "a call in each worker")
            server.process.terminate()
            wait_until(lambda: refuses(server), "the socket to close")
            (site / "released").touch()
            assert [call.result(PATIENCE) for call in calls] == [True, True]
        assert server.wait_for_exit() == 0
    assert all(has_exited(one.pid) for one in each)
    assert not path.exists()
    assert [len(server.logged(event)) for event in ("listening", "shutting", "stopped")] == [1] * 3


def test_workers_stop_at_once_when_the_supervisor_is_killed(tmp_path):
    with two_workers(tmp_path, "--shutdown-delay=1h") as server:
        pids = serving_pids(server)
        server.process.kill()
        wait_until(lambda: all(map(has_exited, pids)), "the workers to exit")
        assert len(pids) == 2
        assert refuses(server)
    assert "Traceback" not in "".join(server.lines)


def test_a_worker_that_cannot_start_ends_the_command(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", {"p.rego": "package p"})
    certificate, key = issue("localhost").write(tmp_path)
    tls = ["--tls-cert", certificate, "--tls-key", key, "--tls-min-version=1.3"]
    said = fail_to_start(bundle, "--workers=2", *tls)  # only a worker sets up the gRPC port
    assert "a worker could not start: gRPC's TLS cannot be held to a version" in said

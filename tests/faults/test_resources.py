"""A server that runs out of disk or descriptors for a while carries on, and catches up."""

import resource
from contextlib import contextmanager

import pytest

from tests.support.bundle_server import numbered
from tests.support.faults import rounds
from tests.support.server import Server, wait_until, write_bundle

POLICY = 'package p\nn := %d\nnoisy if print("checking")'


@contextmanager
def limited(server, kind, most):
    before = resource.prlimit(server.process.pid, kind)
    resource.prlimit(server.process.pid, kind, (most, before[1]))
    try:
        yield
    finally:
        resource.prlimit(server.process.pid, kind, before)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_log_that_cannot_be_written_stops_nothing_else(tmp_path, workers):
    bundle, log = write_bundle(tmp_path / "bundle", {"p.rego": POLICY % 0}), tmp_path / "decisions"
    flags = ["--decision-log", log, "--workers", workers]
    with Server(bundle, *flags, log_file=tmp_path / "stderr") as server:
        answered = []

        def decide(path):
            answered.append(server.decide(path))
            return answered[-1]

        for number in rounds(share=0.02, least=2):
            with limited(server, resource.RLIMIT_FSIZE, 1):
                assert decide("p/noisy") is True
                write_bundle(bundle, {"p.rego": POLICY % number})
                wait_until(lambda n=number: decide("p/n") == n, "the reload")
        wait_until(lambda: log.read_text().count("}\n") == len(answered), "the records")
        write_bundle(bundle, {"p.rego": "package p\n("})
        server.wait_for_log("reload failed")


def test_a_bundle_that_comes_while_no_file_can_be_opened_is_loaded_later(tmp_path):
    def publish(number):
        (tmp_path / "next").write_bytes(numbered(number))
        return (tmp_path / "next").replace(tmp_path / "bundle.tar.gz")

    with Server(publish(0)) as server:
        assert server.decide("p/n") == 0
        for number in rounds(share=0.02, least=2):
            with limited(server, resource.RLIMIT_NOFILE, 3):
                publish(number)
                wait_until(
                    lambda: "open files" in server.status().last_error.message, "the failure"
                )
            wait_until(lambda n=number: server.decide("p/n") == n, "the reload")
            assert not server.status().HasField("last_error")

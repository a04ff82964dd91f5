"""Whatever a bundle server or a registry does, the last good revision keeps serving."""

import gzip
import os
import random
import select
import signal
import tarfile

import pytest

from tests.support.bundle_server import bundle_server, numbered, quick
from tests.support.faults import calling, rounds
from tests.support.registry import digest_of, running_registry
from tests.support.server import PATIENCE, Server, wait_until


def gzip_bomb():
    """Two GiB of zeros, declared as data, in two MiB."""
    header = tarfile.TarInfo("data.json")
    header.size = 2 << 30
    return gzip.compress(header.tobuf()) + gzip.compress(bytes(1 << 20)) * 2048


def outlasts(server, calls, number, reason):
    """The status and the log give the reason, while revision `number` serves."""
    wait_until(lambda: reason in server.status().last_error.message, reason)
    wait_until(lambda: any(reason in line for line in server.lines), "the log")
    calls.go_on()
    assert (server.status().revision, server.decide("p/n")) == (f"r{number}", number)


def recovers(server, number):
    wait_until(lambda: server.decide("p/n") == number, f"revision {number}")
    wait_until(lambda: not server.status().HasField("last_error"), "a clean status")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("down", "connection refused"),
        ("500", "500 Internal Server Error"),
        ("silent", "timed out"),
        ("slow", "timed out"),
        ("cut", "the answer was cut short"),
        ("cut quietly", "the archive is cut short"),
        ("bomb", "larger than the limit"),
        ("broken policy", "rego_parse_error"),
    ],
)
def test_a_failing_server(tmp_path, fault, reason):
    with (
        bundle_server(numbered(1)) as remote,
        Server(remote.url, *quick(tmp_path), "--bundle-timeout=1s") as server,
        calling(server, "p/n") as calls,
    ):
        for number in rounds(share=0.03):
            if fault == "down":
                remote.stop()
            elif fault == "bomb":
                remote.publish(gzip_bomb())
            elif fault == "broken policy":
                remote.publish(numbered(-1, **{"q.rego": "package p\nx := {"}))
            else:
                remote.fault, seen = fault, len(remote.requests)
                # A request that came before the fault must not get the new bundle.
                wait_until(lambda seen=seen: len(remote.requests) > seen)
                remote.publish(numbered(-1))
            outlasts(server, calls, number, reason)
            remote.publish(numbered(number + 1))
            seen = len(remote.requests)
            remote.start()
            wait_until(lambda seen=seen: len(remote.requests) > seen)
            remote.fault = None
            recovers(server, number + 1)
    assert set(calls.answers) <= set(range(1, number + 2))


def test_a_kill_during_a_cache_write_leaves_a_whole_bundle(tmp_path):
    """The draft is made a pipe, which holds the write half done for as long as the kill takes."""
    ballast = {"ballast.bin": random.Random(0).randbytes(2 << 20)}
    with bundle_server(numbered(1)) as remote:
        flags = [remote.url, *quick(tmp_path)]
        for number in rounds(share=0.05):
            remote.publish(numbered(number))
            remote.start()
            with Server(*flags) as server:
                draft = next((tmp_path / "cache").glob("*.bundle")).with_suffix(".draft")
                os.mkfifo(draft)
                with open(os.open(draft, os.O_RDWR), "rb", buffering=0) as pipe:
                    with calling(server, "p/n") as calls:
                        remote.publish(numbered(-1, **ballast))
                        assert select.select([pipe], [], [], PATIENCE)[0]
                        written = pipe.read(1 << 16)
                        calls.go_on()
                    assert server.stop(signal.SIGKILL) == -signal.SIGKILL
            draft.unlink()
            draft.write_bytes(written)
            remote.stop()
            with Server(*flags) as server, calling(server, "p/n") as calls:
                outlasts(server, calls, number, "connection refused")
                remote.publish(numbered(0))
                remote.start()
                recovers(server, 0)
                wait_until(lambda draft=draft: not draft.exists(), "the old draft to go")


def test_a_failing_registry(tmp_path):
    with running_registry(tmp_path / "registry") as registry:
        registry.push("team/policy", "live", numbered(1))
        flags = [f"oci://{registry.host}/team/policy:live", *quick(tmp_path)]
        with Server(*flags) as server, calling(server, "p/n") as calls:
            for number in rounds(share=0.05):
                registry.stop()
                outlasts(server, calls, number, "connection refused")
                registry.start()
                recovers(server, number)

                content = numbered(number + 1)
                registry.push("team/policy", "staged", content)
                blob = registry.stored(digest_of(content))
                blob.write_bytes(content[:4] + b"time" + content[8:])  # still a valid archive
                registry.push("team/policy", "live", content)
                outlasts(server, calls, number, "the layer does not match its digest")
                blob.write_bytes(content)
                recovers(server, number + 1)
            # A revision is cached only after it has begun to serve.
            (cached,) = (tmp_path / "cache").glob("*.bundle")
            wait_until(lambda: content in cached.read_bytes(), "the cache")
        registry.stop()
        with Server(*flags) as server:
            assert server.decide("p/n") == number + 1

"""A worker's death costs only the calls that it had in hand."""

import threading
from contextlib import closing, contextmanager

from tests.support.faults import rounds
from tests.support.server import PATIENCE, wait_until
from tests.support.workers import (
    GrpcConnection,
    HttpConnection,
    connections,
    kill,
    serving_pids,
    two_workers,
    wait_for_both,
)


@contextmanager
def repeating(*calls):
    """Make each call again and again, on a thread of its own. None may fail."""
    done, errors, counts = threading.Event(), [], [0] * len(calls)

    def repeat(index):
        try:
            while not done.wait(0.005):
                calls[index]()
                counts[index] += 1
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=repeat, args=[index]) for index in range(len(calls))]
    for thread in threads:
        thread.start()

    def go_on():
        wanted = [count + 10 for count in counts]
        wait_until(lambda: errors or all(map(int.__ge__, counts, wanted)), "more calls")
        assert not errors

    try:
        go_on()
        yield
        go_on()
    finally:
        done.set()
        for thread in threads:
            thread.join(PATIENCE)
    assert not errors


class Counter:
    """A number that is written over REST. No worker may answer with one from before a write."""

    def __init__(self, server):
        self._server, self._written = server, 0
        server.http.put("/v1/data/count", json=0).raise_for_status()

    def write(self, connection):
        assert connection.request("PUT", "/v1/data/count", self._written + 1)[0] == 204
        self._written += 1

    def read(self, connection):
        written = self._written
        assert connection.decide("count") >= written

    def read_anew(self, kind):
        with closing(kind(self._server)) as connection:
            self.read(connection)


def test_kill_9_of_a_worker(tmp_path):
    with two_workers(tmp_path, "--allow-writes") as server:
        counter = Counter(server)
        for number in rounds(share=0.1):
            with connections(server) as over_http, connections(server, GrpcConnection) as over_grpc:
                victim, spared = over_http[number % 2].pid, 1 - number % 2
                with repeating(
                    lambda: counter.write(over_http[spared]),  # noqa: B023
                    lambda: counter.read(over_grpc[spared]),  # noqa: B023
                ):
                    kill(server, victim)
                    with repeating(
                        lambda: counter.read_anew(HttpConnection),
                        lambda: counter.read_anew(GrpcConnection),
                    ):
                        wait_for_both(server, without=victim)


def test_a_crash_loop_backs_off_while_the_other_worker_serves(tmp_path):
    with two_workers(tmp_path) as server, connections(server) as (victim, spared):
        (broken := tmp_path / "site" / "broken").touch()
        with repeating(lambda: spared.decide("who/pid")):
            kill(server, victim.pid)
            wait_until(lambda: len(server.logged("a worker died")) >= 2, "another death")
            assert serving_pids(server) == [spared.pid]
            broken.unlink()
            wait_for_both(server, without=victim.pid)
    first, second, *_ = server.logged("a worker died")
    assert "signal 9" in first["reason"]
    assert "broken on purpose" in second["reason"]
    assert second["restart_in_seconds"] >= 0.1 >= first["restart_in_seconds"]

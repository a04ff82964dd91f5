"""What fault scenarios share: clients that call throughout, and a length that `make soak` sets.

with calling(server, "p/n") as calls:
    for number in rounds(share=0.1):
        ...
assert calls.answers
"""

import itertools
import os
import threading
import time
from contextlib import contextmanager

from tests.support.server import PATIENCE, wait_until


def rounds(share, least=1):
    """1, 2, ...: `least` rounds, and more until this share of REGATE_SOAK_SECONDS has passed."""
    deadline = time.monotonic() + share * float(os.environ.get("REGATE_SOAK_SECONDS") or 0)
    return itertools.takewhile(
        lambda number: number <= least or time.monotonic() < deadline, itertools.count(1)
    )


class Calls:
    def __init__(self):
        self.answers = []  # each that differed from the one before it on its connection
        self.errors = []
        self.count = 0

    def go_on(self):
        """Wait until more calls have been answered."""
        wanted = self.count + 10
        wait_until(lambda: self.errors or self.count >= wanted, "more answers")
        assert not self.errors


@contextmanager
def calling(server, path):
    """Ask for a decision over gRPC and over HTTP, without cease. No call may fail."""
    calls, done = Calls(), threading.Event()

    def over_http():
        return server.http.post(f"/v1/data/{path}", json={}).raise_for_status().json()["result"]

    def call(ask):
        last = calls
        while not done.wait(0.005):
            try:
                answer = ask()
            except Exception as error:
                calls.errors.append(error)
                return
            if answer != last:
                calls.answers.append(last := answer)
            calls.count += 1

    askers = (lambda: server.decide(path), over_http)
    threads = [threading.Thread(target=call, args=(ask,), daemon=True) for ask in askers]
    for thread in threads:
        thread.start()
    try:
        calls.go_on()
        yield calls
    finally:
        done.set()
        for thread in threads:
            thread.join(PATIENCE)
    assert not calls.errors

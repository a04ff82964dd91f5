"""Only so many jobs compute at once, and none is kept waiting by a long or a blocked one."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from regate.decisions.turns import AbandonedError, Job, Turns
from tests.support.server import PATIENCE, wait_until


def test_no_more_jobs_compute_than_there_are_turns():
    turns, computing, most = Turns(2), set(), []

    def work(job):
        for _ in range(200):
            computing.add(job)
            most.append(len(computing))
            threading.Event().wait(0.0005)
            computing.remove(job)
            job.checkpoint()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: Job(turns).run(work, computes=True), range(6)))
    assert (max(most), turns.free) == (2, 2)


@pytest.mark.parametrize("blocks", [False, True])
def test_a_newcomer_gets_a_turn_beside_an_endless_job(blocks):
    turns, done = Turns(1), threading.Event()

    def endless(job):
        while not done.wait(0.001):
            job.before_blocking() if blocks else job.checkpoint()

    with ThreadPoolExecutor(2) as pool:
        pool.submit(Job(turns).run, endless, computes=True)
        try:
            wait_until(lambda: blocks or not turns.free)
            assert pool.submit(Job(turns).run, lambda _: 1, computes=True).result(PATIENCE) == 1
        finally:
            done.set()
    assert turns.free == 1


def test_an_abandoned_job_leaves_the_queue_without_running():
    turns, done = Turns(1), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(Job(turns).run, lambda _: done.wait(PATIENCE), computes=True)
        wait_until(lambda: not turns.free)
        queued = Job(turns)
        outcome = pool.submit(queued.run, lambda _: "ran", computes=True)
        wait_until(lambda: turns.queue)
        queued.abandon()
        assert isinstance(outcome.exception(PATIENCE), AbandonedError)
        done.set()
    assert turns.free == 1

"""Background work outlives its faults."""

import asyncio
from threading import Event

from regate.tasks import Backoff, background, start_thread
from tests.support.server import PATIENCE


def test_pauses_are_spread_and_double_up_to_the_longest():
    backoff = Backoff(1)
    for ceiling in (0.1, 0.2, 0.4, 0.8, 1, 1):
        assert ceiling / 2 <= backoff.next_pause() <= ceiling
    assert len({backoff.next_pause() for _ in range(20)}) > 1
    assert backoff.next_pause(lasted=2) <= 0.1


def test_a_thread_that_fails_starts_again():
    divisors = [1, 0, 0]
    start_thread("test", lambda: 1 / divisors.pop(), Event()).join(PATIENCE)
    assert divisors == []


def test_a_task_that_fails_starts_again():
    divisors = [1, 0, 0]

    async def run():
        done = asyncio.Event()

        async def work():
            1 / divisors.pop()
            done.set()

        async with background("test", work):
            await asyncio.wait_for(done.wait(), PATIENCE)

    asyncio.run(run())
    assert divisors == []

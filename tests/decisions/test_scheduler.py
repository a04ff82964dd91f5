"""Where work runs while every computing thread is taken."""

import asyncio
import threading
import time
from math import inf

import pytest

from regate import RegoError
from regate.decisions.limits import Limits
from regate.decisions.scheduler import Evaluator
from regate.rego.errors import OverBudgetError

LIMITS = Limits(
    request_bytes=1, depth=1, batch=1, seconds=60, items=1, compute_threads=1, wait_threads=1
)


def passes_its_budget(times):
    """Work that overruns in its first inline tries, and then says where it ran."""
    tries = []

    def work(options):
        if options.inline_budget is None:
            return "thread"
        tries.append(options)
        if len(tries) > times:
            return "loop"
        time.sleep(options.inline_budget * 1.1)
        raise OverBudgetError

    return work


async def beside_slow_work(works, timeout):
    evaluator, release = Evaluator(LIMITS), threading.Event()
    slow = asyncio.create_task(evaluator.run_slow(lambda _options: release.wait()))
    try:
        runs = (evaluator.run(work, timeout) for work in works)
        outcomes = await asyncio.gather(*runs, return_exceptions=True)
    finally:
        release.set()
        await slow
    return [each.code if isinstance(each, RegoError) else each for each in outcomes]


@pytest.mark.parametrize(
    ("overruns", "timeout", "want"),
    [
        pytest.param([0], 60, ["loop"], id="quick"),
        pytest.param([1, 1], 60, ["loop", "loop"], id="held-up-once"),
        pytest.param([inf] * 20 + [0], 0.1, ["eval_cancel_error"] * 20 + ["loop"], id="burst"),
    ],
)
def test_only_slow_work_waits_for_a_thread(overruns, timeout, want):
    assert asyncio.run(beside_slow_work(map(passes_its_budget, overruns), timeout)) == want

"""Settings of the Python interpreter that keep background work from pausing decisions."""

import asyncio
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A call gives up the GIL a dozen times. While a thread compiles or evaluates, each time costs
# one switch interval, which is 5 ms by default.
_SWITCH_SECONDS = 0.0001
_NEVER = 2**31 - 1
_HEAP_CHECK_SECONDS = 1.0
_HEAP_GROWTH = 2
_PATIENT_CHECKS = 10  # a large request makes it grow too, but not for long


@contextmanager
def importing() -> Iterator[None]:
    """What an import builds stays for good, so no search for garbage need ever look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune_interpreter() -> None:
    """Call once the program's modules are imported, and before a policy is loaded."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.collect()
    gc.freeze()
    # A full collection stops every thread for as long as the policy and data are large, and a
    # compile would set off many. Young objects are still collected as usual.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _NEVER)


async def collect_when_heap_grows(is_reloading: Callable[[], bool]) -> None:
    """Stand in for automatic full collections, but only once the heap has doubled."""
    baseline, grown_for = sys.getallocatedblocks(), 0
    while True:
        await asyncio.sleep(_HEAP_CHECK_SECONDS)
        has_grown = not is_reloading() and sys.getallocatedblocks() > _HEAP_GROWTH * baseline
        grown_for = grown_for + 1 if has_grown else 0
        if grown_for > _PATIENT_CHECKS:
            gc.collect()
            baseline = sys.getallocatedblocks()

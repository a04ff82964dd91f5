"""Frees a replaced snapshot without pausing decisions.

Dropping the last reference to a large policy frees millions of objects in one step, which holds
the GIL throughout. Here they go one at a time, and other threads run in between.
"""

import time
from gc import get_referents
from sys import getrefcount

# Requests that began before the swap still hold the snapshot. Most end within this time.
_WAITS, _WAIT_SECONDS = 20, 0.005


def retire(pending: list[object]) -> None:
    """Empty a list that holds the caller's only reference. No object in it is changed."""
    probe = object()
    sole_owner = getrefcount(probe)  # what a local variable counts for differs between versions
    for _ in range(_WAITS):
        item = pending[-1]
        if getrefcount(item) <= sole_owner + 1:
            break
        time.sleep(_WAIT_SECONDS)
    while pending:
        item = pending.pop()
        if getrefcount(item) <= sole_owner:
            # Its children outlive it in the list, so it is freed alone.
            pending += get_referents(item)

"""Frees a replaced snapshot without pausing decisions.

Dropping the last reference to a large policy frees millions of objects in one step, which holds
the GIL throughout. Here they go one at a time, and other threads run in between.
"""

import time
from gc import get_referents
from sys import getrefcount
from typing import Any

# Requests that began before the swap still hold the snapshot. Most end within this time.
_WAITS, _WAIT_SECONDS = 20, 0.005
_PROBE = [object()]
_UNSHARED = getrefcount(_PROBE[-1])  # what the call itself counts for differs between versions


def is_unshared(holder: list[Any]) -> bool:
    """Whether the list holds the only reference to its last item."""
    return getrefcount(holder[-1]) <= _UNSHARED


def retire(pending: list[object]) -> None:
    """Empty a list that holds the caller's only reference. No object in it is changed."""
    for _ in range(_WAITS):
        if is_unshared(pending):
            break
        time.sleep(_WAIT_SECONDS)
    while pending:
        if is_unshared(pending):
            # Its children outlive it in the list, so it is freed alone.
            pending[-1:] = get_referents(pending[-1])
        else:
            pending.pop()

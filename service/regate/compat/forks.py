"""Repairs, in the child of a fork, what it cannot share with its parent.

The child has none of the parent's other threads, so a lock that one of them held stays locked.
"""

import os
from collections.abc import Callable
from itertools import count
from weakref import WeakMethod

_METHODS: dict[int, WeakMethod[Callable[[], None]]] = {}
_NUMBERS = count()


def call_after_fork(method: Callable[[], None]) -> None:
    """In each child, for as long as the method's object lives."""
    number, methods = next(_NUMBERS), _METHODS
    methods[number] = WeakMethod(method, lambda _: methods.pop(number, None))


def _call_all() -> None:
    for reference in _METHODS.copy().values():
        if method := reference():
            method()


os.register_at_fork(after_in_child=_call_all)

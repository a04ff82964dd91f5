"""Repairs, in the child of a fork, what it cannot share with its parent.

The child has none of the parent's other threads, so a lock that one of them held stays locked.
"""

import os
from collections.abc import Callable
from itertools import count
from types import MethodType
from typing import Any
from weakref import ref

# Not `WeakMethod`, which in Python 3.11 can print a traceback as the interpreter exits.
_METHODS: dict[int, tuple[ref[object], Callable[..., Any]]] = {}
_NUMBERS = count()


def call_after_fork(method: Callable[[], None]) -> None:
    """In each child, for as long as the method's object lives."""
    assert isinstance(method, MethodType)
    number, methods = next(_NUMBERS), _METHODS
    methods[number] = ref(method.__self__, lambda _: methods.pop(number, None)), method.__func__


def _call_all() -> None:
    for reference, function in _METHODS.copy().values():
        if (owner := reference()) is not None:
            function(owner)


os.register_at_fork(after_in_child=_call_all)

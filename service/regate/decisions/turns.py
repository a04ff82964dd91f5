"""Lets only a few threads compute at once, since each competes with the event loop for the GIL.

A job gives up its turn while it waits for the network. One that has computed for a while also
gives way to a newcomer, which may well be short. Otherwise the oldest job goes first.
"""

import heapq
from collections.abc import Callable
from itertools import count
from threading import Event, Lock
from time import monotonic
from typing import TypeVar

Result = TypeVar("Result")

_QUANTUM_SECONDS = 0.05


class AbandonedError(Exception):
    """Nobody waits for the job's result any more."""


class Turns:
    def __init__(self, turns: int) -> None:
        self.free = turns
        self.queue: list[tuple[bool, int, Job]] = []  # a heap: is it long, its age, the job
        self.numbers = count()
        self.lock = Lock()


class Job:
    """`abandon` is for any thread, and the other methods for the one that runs the job."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._number = next(turns.numbers)
        self._has_turn = self._is_abandoned = False
        self._woken = Event()
        self._quantum_ends = 0.0

    def run(self, function: Callable[["Job"], Result], *, computes: bool) -> Result:
        try:
            if computes:
                self.checkpoint()
            return function(self)
        finally:
            self._end_turn()

    def abandon(self) -> None:
        self._is_abandoned = True
        self._woken.set()

    def checkpoint(self) -> None:
        if not self._has_turn:
            self._await_turn(is_long=False)
        elif (first := self._turns.queue[:1]) and monotonic() > self._quantum_ends:
            is_newcomer = not first[0][0]
            if is_newcomer:
                self._end_turn()
                self._await_turn(is_long=True)
        if self._is_abandoned:
            raise AbandonedError

    def before_blocking(self) -> None:
        self._end_turn()
        if self._is_abandoned:
            raise AbandonedError

    def _await_turn(self, *, is_long: bool) -> None:
        turns = self._turns
        self._woken.clear()
        with turns.lock:
            if turns.free:
                turns.free, self._has_turn = turns.free - 1, True
            else:
                heapq.heappush(turns.queue, (is_long, self._number, self))
        if not (self._has_turn or self._is_abandoned):
            self._woken.wait()
        self._quantum_ends = 0 if is_long else monotonic() + _QUANTUM_SECONDS

    def _end_turn(self) -> None:
        turns = self._turns
        with turns.lock:
            if not self._has_turn:
                return
            self._has_turn = False
            while turns.queue:
                if not (job := heapq.heappop(turns.queue)[2])._is_abandoned:
                    job._has_turn = True
                    job._woken.set()
                    return
            turns.free += 1

"""Ends a template's wait for the network while its review still has time.

A rule that runs out of time has no value, so a hanging `http.send` would take with it the
violations that needed no answer. Here the call fails instead, and the rule carries on.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from time import monotonic
from typing import Self, TypeVar

from regate.rego.errors import BuiltinError
from regate.rego.runtime.host import Host, NetworkError

_Question = TypeVar("_Question")
_Answer = TypeVar("_Answer")


class Wait:
    """In this block, the network calls of a host made by `limited` end by the time `until`."""

    def __init__(self, until: float) -> None:
        self.until = until
        self.was_cut_short = False

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)


_current: ContextVar[Wait] = ContextVar("wait")


def limited(host: Host) -> Host:
    return replace(
        host,
        send=_limited(host.send),
        resolve=_limited(host.resolve),
        sleep=lambda seconds: host.sleep(max(0, min(seconds, _seconds_left()))),
    )


def _seconds_left() -> float:
    wait = _current.get(None)
    return wait.until - monotonic() if wait else float("inf")


def _limited(call: Callable[[_Question, float], _Answer]) -> Callable[[_Question, float], _Answer]:
    def within_the_wait(question: _Question, seconds: float) -> _Answer:
        try:
            if (left := _seconds_left()) <= 0:
                raise NetworkError("the review has no time left to wait")
            return call(question, min(seconds, left))
        except BuiltinError:
            if _seconds_left() <= 0:
                _current.get().was_cut_short = True
            raise

    return within_the_wait

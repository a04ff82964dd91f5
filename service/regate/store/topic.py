"""Telling subscribers of each change, in order."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Generic, TypeVar

from regate.compat.forks import call_after_fork

Message = TypeVar("Message")


class Topic(Generic[Message]):
    """A subscriber is called on the publisher's thread, so it must be quick and not raise.

    Hold `lock` from making a change until it is published, and no subscriber misses it or gets
    it twice.
    """

    def __init__(self, state: Callable[[], Message]) -> None:
        self.lock = RLock()
        self._state = state
        self._subscribers: list[Callable[[Message], object]] = []
        call_after_fork(self._unlock)

    def _unlock(self) -> None:
        self.lock = RLock()

    def publish(self, message: Message) -> None:
        with self.lock:
            for subscriber in self._subscribers:
                subscriber(message)

    def publish_state(self) -> None:
        with self.lock:
            self.publish(self._state())

    @contextmanager
    def subscribed(self, subscriber: Callable[[Message], object]) -> Iterator[None]:
        """The first message is the state so far."""
        with self.lock:
            subscriber(self._state())
            self._subscribers.append(subscriber)
        try:
            yield
        finally:
            with self.lock:
                self._subscribers.remove(subscriber)

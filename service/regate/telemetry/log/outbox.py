"""The lines that wait for one sink, and the thread that delivers them."""

import random
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from threading import Event, Lock
from time import sleep
from typing import Protocol

from regate.logs import Logger
from regate.tasks import Backoff, start_thread

WRITTEN, SHORTENED, TOO_LARGE = "written", "shortened", "too_large"
BUFFER_FULL, SHUTDOWN = "buffer_full", "shutdown"

_LONGEST_RETRY_SECONDS = 15.0
_LAST_ATTEMPTS, _LAST_PAUSE_SECONDS = 3, 0.2

log = Logger()


class SinkError(Exception):
    """A delivery failed, and may be tried again. The message is safe to log."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds


class Sink(Protocol):
    kind: str  # a label in metrics
    name: str  # for the server's log

    def deliver(self, lines: Sequence[bytes]) -> Iterator[tuple[int, str]]:
        """Yields how many more lines are done with, and their outcome. Raises `SinkError`."""


class Outbox:
    """Every line that is put ends up in `outcomes`, once."""

    def __init__(self, sink: Sink, *, max_bytes: int, pause: tuple[float, float] = (0, 0)) -> None:
        self.sink = sink
        self.waiting_bytes = 0
        self.is_failing = False
        self._outcomes: Counter[str] = Counter()
        self._max_bytes = max_bytes
        self._pause = pause
        self._lines: deque[bytes] = deque()  # a line stays until it is delivered
        self._lock = Lock()
        self._has_lines, self._hurry, self._closing = Event(), Event(), Event()
        self._is_abandoned = False
        self._retry_after = 0.0
        self._thread = start_thread(f"log-{sink.kind}", self._run, self._closing)

    @property
    def outcomes(self) -> Counter[str]:
        with self._lock:
            return self._outcomes.copy()

    def put(self, lines: Sequence[bytes]) -> None:
        with self._lock:
            for line in lines:
                if self.waiting_bytes + len(line) > self._max_bytes:
                    self._outcomes[BUFFER_FULL] += 1
                else:
                    self._lines.append(line)
                    self.waiting_bytes += len(line)
        self._has_lines.set()
        if self.waiting_bytes > self._max_bytes // 4:
            self._hurry.set()

    def begin_closing(self) -> None:
        for event in (self._closing, self._hurry, self._has_lines):
            event.set()

    def close(self, seconds: float) -> None:
        """Wait this long for the last lines, and count the rest as dropped."""
        self.begin_closing()
        self._thread.join(max(seconds, 0))
        with self._lock:
            self._is_abandoned = True
            if self._lines:
                self._outcomes[SHUTDOWN] += len(self._lines)
            self._lines.clear()
            self.waiting_bytes = 0

    def _run(self) -> None:
        backoff = Backoff(_LONGEST_RETRY_SECONDS)
        while not self._closing.is_set():
            self._has_lines.wait()
            self._has_lines.clear()
            self._hurry.clear()
            if self._deliver():
                backoff.reset()
                if not self._closing.is_set():
                    self._hurry.wait(random.uniform(*self._pause))
            else:
                self._closing.wait(max(backoff.next_pause(), self._retry_after))
                self._has_lines.set()
        for _ in range(_LAST_ATTEMPTS):
            if self._deliver():
                return
            sleep(_LAST_PAUSE_SECONDS)

    def _deliver(self) -> bool:
        with self._lock:
            lines = list(self._lines)
        if not lines:
            return True
        try:
            for count, outcome in self.sink.deliver(lines):
                with self._lock:
                    if self._is_abandoned:
                        return True
                    self.waiting_bytes -= sum(len(self._lines.popleft()) for _ in range(count))
                    self._outcomes[outcome] += count
        except Exception as error:  # the thread must outlive any one fault
            self._retry_after = error.retry_after if isinstance(error, SinkError) else 0
            if not self.is_failing:
                cause = str(error) if isinstance(error, SinkError) else repr(error)
                log.error("the decision log cannot be written", sink=self.sink.name, error=cause)
            self.is_failing = True
            return False
        if self.is_failing:
            log.info("the decision log is being written again", sink=self.sink.name)
        self.is_failing = False
        return True

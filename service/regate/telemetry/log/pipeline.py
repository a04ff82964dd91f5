"""The running decision log: takes decisions, and accounts for every one of them."""

from collections import Counter, deque
from collections.abc import Sequence
from threading import Event
from time import monotonic

from regate.decisions.decision import Decision
from regate.logs import Logger
from regate.tasks import start_thread
from regate.telemetry.log.entries import CapturedDecision, capture
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.outbox import BUFFER_FULL, SHORTENED, SHUTDOWN, WRITTEN, Outbox
from regate.telemetry.metrics import Family, Metrics

_DROP_RULE, _RATE_LIMIT, _ERROR = "drop_rule", "rate_limit", "error"
# The thread polls, because waking it would cost each decision more than the rest put together.
_POLL_SECONDS = 0.02
_BATCH = 256
_REPORT_SECONDS = 5.0

_PREFIX = "regate_decision_log"
_WRITTEN = Family(f"{_PREFIX}_written_total", "Records delivered.", "counter", ("sink",))
_SHORTENED = Family(
    f"{_PREFIX}_shortened_total",
    "Records delivered without their large parts.",
    "counter",
    ("sink",),
)
_DROPPED = Family(
    f"{_PREFIX}_dropped_total", "Records never delivered.", "counter", ("sink", "reason")
)
_WAITING = Family(f"{_PREFIX}_buffered_bytes", "What waits to be delivered.", "gauge", ("sink",))
_FAILING = Family(
    f"{_PREFIX}_failing", "1 while deliveries fail.", "gauge", ("sink",), is_shared=True
)
_MASK_FAILURES = Family(
    f"{_PREFIX}_mask_failures_total", "Records emptied because the mask rule failed.", "counter"
)

log = Logger()


class DecisionLog:
    def __init__(
        self,
        formatter: Formatter,
        outboxes: Sequence[Outbox],
        *,
        max_bytes: int,
        max_rate: int | None = None,
        headers: Sequence[str] = (),
        with_calls: bool = True,
    ) -> None:
        self._headers, self._with_calls = headers, with_calls
        self._formatter = formatter
        self._outboxes = outboxes
        self._max_bytes = max_bytes
        self._entries: deque[CapturedDecision] = (
            deque()
        )  # one stays until its line is in the outboxes
        # Each side writes a total of its own, so that neither needs a lock.
        self._bytes_in = self._bytes_out = 0
        self._lost = dict.fromkeys((BUFFER_FULL, _DROP_RULE, _RATE_LIMIT, _ERROR, SHUTDOWN), 0)
        self._max_rate = max_rate
        self._second = self._in_second = 0
        self._reported: dict[Outbox, Counter[str]] = {each: Counter() for each in outboxes}
        self._closing, self._is_abandoned = Event(), False
        self._thread = start_thread("log", self._run, self._closing)

    def observe(self, decision: Decision) -> None:
        try:
            entry = capture(decision, self._headers, self._with_calls)
        except Exception:
            self._lost[_ERROR] += 1
            raise
        if self._bytes_in + entry.size - self._bytes_out > self._max_bytes:
            self._lost[BUFFER_FULL] += 1
        else:
            self._bytes_in += entry.size
            self._entries.append(entry)

    def close(self, seconds: float) -> None:
        """Deliver what waits, within this time, and say what became of every record."""
        deadline = monotonic() + seconds
        self._closing.set()
        self._thread.join(seconds * 0.8)  # the sinks need some of the time
        self._is_abandoned = True
        self._lost[SHUTDOWN] += len(self._entries)
        for outbox in self._outboxes:
            outbox.begin_closing()
        for outbox in self._outboxes:
            outbox.close(deadline - monotonic())
        self._report()
        for outbox in self._outboxes:
            written, dropped = self._account(outbox)
            facts = {"sink": outbox.sink.name, "written": written, "dropped": dropped.total()}
            log.info("the decision log is closed", **facts)

    def metrics(self) -> Metrics:
        metrics: Metrics = {
            each: {} for each in (_WRITTEN, _SHORTENED, _DROPPED, _WAITING, _FAILING)
        }
        for outbox in self._outboxes:
            sink, (written, dropped) = outbox.sink.kind, self._account(outbox)
            metrics[_WRITTEN][sink,] = written
            metrics[_SHORTENED][sink,] = outbox.outcomes[SHORTENED]
            metrics[_DROPPED] |= {(sink, reason): count for reason, count in dropped.items()}
            metrics[_WAITING][sink,] = outbox.waiting_bytes + self._bytes_in - self._bytes_out
            metrics[_FAILING][sink,] = int(outbox.is_failing)
        return metrics | {_MASK_FAILURES: {(): self._formatter.mask_failures}}

    def _account(self, outbox: Outbox) -> tuple[int, Counter[str]]:
        """How many records a sink was given, and why it missed the others."""
        outcomes = outbox.outcomes
        outcomes.update(self._lost)
        return outcomes.pop(WRITTEN, 0) + outcomes.pop(SHORTENED, 0), outcomes

    def _run(self) -> None:
        report_at = 0.0
        while not self._is_abandoned:
            is_last = self._closing.is_set()
            if self._pass_on():
                if is_last:
                    return
                self._closing.wait(_POLL_SECONDS)
            if monotonic() > report_at:
                report_at = monotonic() + (_REPORT_SECONDS if self._report() else 1)

    def _pass_on(self) -> bool:
        """Format one batch. True if that was all that had been waiting."""
        waiting, count, lines, until = len(self._entries), 0, [], monotonic() + _POLL_SECONDS
        while count < min(waiting, _BATCH):
            if line := self._line_of(self._entries[count]):
                lines.append(line)
            count += 1
            if monotonic() > until:
                break
        if lines and not self._is_abandoned:
            for outbox in self._outboxes:
                outbox.put(lines)
        self._bytes_out += sum(self._entries.popleft().size for _ in range(count))
        return count == waiting

    def _line_of(self, entry: CapturedDecision) -> bytes | None:
        try:
            line = self._formatter.format(entry)
        except Exception as error:  # its text might quote the record
            if not self._lost[_ERROR]:
                log.error("a decision could not be logged", error=type(error).__name__)
            self._lost[_ERROR] += 1
            return None
        if line is None:
            self._lost[_DROP_RULE] += 1
        elif self._max_rate:
            if (second := entry.ended_ns // 10**9) != self._second:
                self._second, self._in_second = second, 0
            self._in_second += 1
            if self._in_second > self._max_rate:
                self._lost[_RATE_LIMIT] += 1
                return None
        return line

    def _report(self) -> bool:
        """Say what was dropped since the last report, if anything was."""
        said = False
        for outbox in self._outboxes:
            _, dropped = self._account(outbox)
            del dropped[_DROP_RULE]
            if new := dropped - self._reported[outbox]:
                self._reported[outbox], said = dropped, True
                facts = {"sink": outbox.sink.name, "count": new.total(), "reasons": dict(new)}
                log.warning("decision records were dropped", **facts)
        return said

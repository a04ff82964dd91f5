"""Starts an audit at each interval, while this replica leads."""

from collections.abc import Callable
from threading import Event
from time import monotonic, time

import structlog

from regate.admission import AdmissionPolicy
from regate.controller.audit.findings import Outcome, Tally
from regate.controller.audit.job import AuditJob
from regate.controller.jobs.process import JobProcess
from regate.tasks import start_thread

_LOOK_SECONDS = 0.25

log = structlog.get_logger()


class Audits:
    def __init__(self, job: AuditJob, interval: float) -> None:
        self.outcome: Outcome | None = None  # of the last that ran to its end
        self._job, self._interval = job, interval
        self._failure: str | None = None
        self._process = JobProcess()
        self._closed = Event()

    @property
    def tallies(self) -> dict[str, Tally]:
        """By the uid of each constraint."""
        return {each.uid: each for each in self.outcome.tallies.values()} if self.outcome else {}

    def problems(self) -> list[str]:
        failed = [f"the last audit failed: {self._failure}"] if self._failure else []
        return [*failed, *(self.outcome.errors if self.outcome else ())]

    def start(
        self,
        policy: Callable[[], AdmissionPolicy],
        may_run: Callable[[], bool],
        finished: Callable[[], object],
    ) -> None:
        start_thread("audit", lambda: self._follow(policy, may_run, finished), self._closed)

    def abandon(self) -> None:
        """Ends the audit under way, and forgets the last, when another replica takes over."""
        self.outcome = self._failure = None
        self._process.kill()

    def close(self) -> None:
        self._closed.set()
        self.abandon()

    def _follow(
        self,
        policy: Callable[[], AdmissionPolicy],
        may_run: Callable[[], bool],
        finished: Callable[[], object],
    ) -> None:
        due, was_empty = 0.0, False
        while not self._closed.wait(_LOOK_SECONDS):
            if not may_run():
                due, was_empty = 0, False
            elif monotonic() >= due:
                current = policy()
                if was_empty and not current.constraints:  # the old reports are gone already
                    self.outcome = Outcome(started_at=time(), ended_at=time())
                    continue
                due = monotonic() + self._interval
                outcome = self._process.run(self._job.of(current))
                if may_run() and not self._closed.is_set():
                    self._note(outcome)
                    was_empty = not (current.constraints or self.problems())
                    due = 0 if was_empty else due
                    finished()

    def _note(self, outcome: Outcome | str) -> None:
        if isinstance(outcome, str):
            self._failure = outcome
            return
        self.outcome, self._failure = outcome, None
        log.info(
            "audit finished",
            objects=outcome.count,
            violations=sum(each.total for each in outcome.tallies.values()),
            seconds=round(outcome.ended_at - outcome.started_at, 1),
        )

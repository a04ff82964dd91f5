"""What running a test gives."""

from collections.abc import Iterator
from enum import Enum
from typing import TYPE_CHECKING

from msgspec import Struct, field

from regate.authoring.discovery import RegoTest
from regate.rego.errors import RegoError

if TYPE_CHECKING:
    from regate.authoring.benchmark import Benchmark
    from regate.rego.explain.explanation import Explanation
    from regate.rego.tracing.events import Event


class Verdict(Enum):
    PASS = "PASS"
    FAIL = "FAIL"
    SKIPPED = "SKIPPED"
    ERROR = "ERROR"


class Case(Struct):
    """One key of a parameterised test. If the test has more keys, it is a group of cases."""

    held: bool = True
    cases: dict[str, "Case"] = field(default_factory=dict)
    explanation: "Explanation | None" = None

    @property
    def verdict(self) -> Verdict:
        failed = not self.held or any(c.verdict is Verdict.FAIL for c in self.cases.values())
        return Verdict.FAIL if failed else Verdict.PASS

    def leaves(self) -> Iterator["Case"]:
        if not self.cases:
            yield self
        for case in self.cases.values():
            yield from case.leaves()


class Result(Struct):
    test: RegoTest
    outcome: Case = field(default_factory=Case)
    error: RegoError | None = None
    printed: list[str] = field(default_factory=list)
    nanoseconds: int = 0
    trace: list["Event"] = field(default_factory=list)
    benchmark: "Benchmark | None" = None

    @property
    def verdict(self) -> Verdict:
        if self.test.is_todo:
            return Verdict.SKIPPED
        return Verdict.ERROR if self.error else self.outcome.verdict

    def counted(self) -> list[Verdict]:
        """Each case counts as a test."""
        if self.error or not self.outcome.cases:
            return [self.verdict]
        return [case.verdict for case in self.outcome.leaves()]

"""Keeps an explanation from blaming a value that is only a stand-in, such as a masked token.

A traced decision has no index, so it also runs the definitions that the real one skipped. One of
those may read a stand-in, and fail for that alone.
"""

from collections.abc import Sequence
from typing import Protocol

from regate.rego.explain.conditions import Condition, Evaluation, conditions_up_to
from regate.rego.explain.explanation import Note
from regate.rego.explain.findings import Inspector
from regate.rego.syntax.nodes import Unify
from regate.rego.tracing.records import Frame, Run
from regate.rego.values import Value

DOUBT_NOTE = Note("masked", "it needs something that was not kept, so it may not have failed here")


class StandIns(Protocol):
    def occur_in(self, text: str) -> bool: ...

    def spoils(self, builtin: str, operands: Sequence[Value]) -> bool:
        """Whether the call's result may differ from the real one."""


class Doubts:
    """Finds the conditions of one decision whose outcome rests on something unknown."""

    def __init__(self, stand_ins: StandIns, inspector: Inspector) -> None:
        self._stand_ins, self._inspector = stand_ins, inspector
        self._known: dict[Frame, bool] = {}

    def covers(self, conditions: Sequence[Condition]) -> bool:
        notes = (note for each in conditions[-1:] for note in self._inspector.notes(each))
        if any(note.suspect and self._stand_ins.occur_in(note.text) for note in notes):
            return True
        return any(self._evaluation(each) for c in conditions for each in c.evaluations)

    def _evaluation(self, evaluation: Evaluation) -> bool:
        spoils, form = self._stand_ins.spoils, evaluation.expr.form
        for call in evaluation.calls:
            operands = [evaluation.value(each) for each in call.args]
            if spoils(".".join(call.name), operands):
                return True
        is_test = isinstance(form, Unify) and not evaluation.binds
        if is_test and spoils("equal", [evaluation.value(side) for side in evaluation.terms]):
            return True
        inner = evaluation.step.runs.values()
        return any(map(self._frame, self._inspector.frames(evaluation))) or any(
            map(self._run, inner)
        )

    def _frame(self, frame: Frame) -> bool:
        """A rule that also fails for a reason of its own is not in doubt."""
        if frame not in self._known:
            runs = [run for run in frame.runs.values() if run.attempts]
            held = [run for run in runs if run.solved]
            self._known[frame] = bool(runs) and all(map(self._run, held or runs))
        return self._known[frame]

    def _run(self, run: Run) -> bool:
        return any(self.covers(conditions_up_to(step)) for step in run.solutions or run.attempts)

"""Keeps an explanation from blaming a value that is only a stand-in, such as a masked token.

A traced decision has no index, so it also runs the definitions that the real one skipped. One of
those may read a stand-in, and fail for that alone.
"""

from collections.abc import Sequence
from typing import Protocol

from regate.rego.explain.conditions import Condition, Evaluation, conditions_up_to
from regate.rego.explain.explanation import Note
from regate.rego.explain.findings import Inspector
from regate.rego.syntax.nodes import Ref, Unify
from regate.rego.tracing.records import Frame, Run
from regate.rego.values import Value

DOUBT_NOTE = Note("masked", "it needs something that was not kept, so it may not have failed here")


class StandIns(Protocol):
    def occur_in(self, text: str) -> bool: ...

    def spoils(self, builtin: str, operands: Sequence[Value]) -> bool:
        """Whether the call's result may differ from the real one."""

    def hides_truth(self, value: Value) -> bool:
        """Whether it stands in for what may have been `false`, or undefined."""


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
        values = [evaluation.value(term) for term in evaluation.terms]
        is_unify = isinstance(form, Unify)
        if is_unify and not evaluation.binds and spoils("equal", values):
            return True
        if not (is_unify or evaluation.passed) and any(map(self._stand_ins.hides_truth, values)):
            return True
        refs = (term for term in evaluation.terms if isinstance(term, Ref))
        if self._has_stand_in([evaluation.value(key) for ref in refs for key in ref.path]):
            return True
        inner = evaluation.step.runs.values()
        return any(map(self._frame, self._inspector.frames(evaluation))) or any(
            map(self._run, inner)
        )

    def _has_stand_in(self, values: Sequence[Value]) -> bool:
        return any(type(each) is str and self._stand_ins.occur_in(each) for each in values)

    def _frame(self, frame: Frame) -> bool:
        """A rule that also fails for a reason of its own is not in doubt."""
        if frame not in self._known:
            runs = [run for run in frame.runs.values() if run.attempts]
            held = [run for run in runs if run.solved]
            if runs:
                self._known[frame] = all(map(self._run, held or runs))
            else:  # no definition matched the arguments
                self._known[frame] = self._has_stand_in(frame.args)
        return self._known[frame]

    def _run(self, run: Run) -> bool:
        return any(self.covers(conditions_up_to(step)) for step in run.solutions or run.attempts)

"""Plans rules so that they fill in the records that an explanation is read from.

Each step of the record is a local of the generated code, so backtracking needs no bookkeeping.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from regate.rego import ir
from regate.rego.analysis.terms import is_document
from regate.rego.analysis.tree import Kind, RuleNode
from regate.rego.syntax.nodes import Body, Branch, Call, Comprehension, Expr, Form, Rule, Term
from regate.rego.tracing.cases import CasePlanner
from regate.rego.tracing.probes import ProbingPlanner
from regate.rego.tracing.records import Frame, Recorder, Run, Site, Step


@dataclass(slots=True)
class _Cursor:
    """How far the planning of a body has come."""

    body: Body
    run: ir.Operand
    step: ir.Operand
    context: ir.Local
    reported: int  # how many of the bound variables
    position: int = 0


class TracePlanner(ProbingPlanner):
    """Its observer is a `Recorder`."""

    _cursor: _Cursor | None = None

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        with self.nested() as steps:
            self._recorder = self.observer(Recorder)
        self._frame = ir.Local("frame")
        procedure = super().rule(node, key_count)
        result, place = procedure.result, procedure.result.location
        opener = Recorder.open_call if node.kind is Kind.FUNCTION else Recorder.open_rule
        operands: tuple[ir.Operand, ...] = (self._recorder, ir.Const(node), *procedure.params)
        steps.append(ir.Invoke(place, self._frame, ir.Const(opener), operands, partial=False))
        steps += [result, ir.Emit(place, result.target)]
        return replace(procedure, result=ir.Collect(place, ir.Local(), "first", [steps]))

    def branch(self, rule: Rule, branch: Branch) -> ir.Operand:
        self._branch = branch
        value = super().branch(rule, branch)
        self.probe(Recorder.hold, self._recorder, self._frame)
        return value

    def body(self, body: Body) -> None:
        if outer := self._cursor:
            # A case's key, as in `test_a[$"c{1}"]`, can be computed before the first step.
            start = (Step.start_inner, outer.step, ir.Const(body))
            run = self.probe(*start) if self._step() else self.probe(Run)
            self._cursor = _Cursor(body, run, outer.step, self.context, outer.reported)
        else:
            run = self.probe(Frame.start, self._frame, ir.Const(self._branch))
            self._cursor = _Cursor(body, run, ir.Const(None), self.context, 0)
        super().body(body)
        self.probe(Run.solve, *self._arrival(self._cursor))
        self._cursor = outer

    def expr(self, expr: Expr) -> None:
        assert self._cursor
        self._cursor.step = self.probe(Run.arrive, *self._arrival(self._cursor))
        super().expr(expr)

    def _arrival(self, cursor: _Cursor) -> list[ir.Operand]:
        new = dict(islice(self.bound.items(), cursor.reported, None))
        site = Site(cursor.body, cursor.position, tuple(new))
        cursor.position, cursor.reported = cursor.position + 1, len(self.bound)
        return [cursor.run, ir.Const(site), cursor.step, self.context, *new.values()]

    def form(self, form: Form) -> None:
        if self._cursor and self.context is not self._cursor.context:  # under `with`
            self.probe(Step.move_to, self._cursor.step, self.context)
        super().form(form)

    def value(self, term: Term) -> ir.Operand:
        value = super().value(term)
        step = self._step()
        if step and (isinstance(term, Call | Comprehension) or is_document(term)):
            self.probe(Step.see, step, ir.Const(term), value)
        return value

    def call(self, call: Call) -> ir.Operand:
        self._announce_call()
        return super().call(call)

    def _rule(self, node: RuleNode, path: Sequence[Term]) -> ir.Operand:
        self._announce_call()
        return super()._rule(node, path)

    def _announce_call(self) -> None:
        self.probe(Recorder.call_from, self._recorder, self._step() or ir.Const(None))

    def _step(self) -> ir.Local | None:
        step = self._cursor and self._cursor.step
        return step if isinstance(step, ir.Local) else None


class CaseTracePlanner(TracePlanner, CasePlanner):
    """Traces one case of a parameterised test."""

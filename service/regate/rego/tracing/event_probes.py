"""Plans rules and queries so that they report to an `EventLog`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from regate.rego import ir
from regate.rego.analysis.tree import RuleNode, constant_prefix
from regate.rego.syntax.nodes import Body, Branch, Call, Constant, Every, Expr, Form, Rule
from regate.rego.tracing.events import EventLog, Scope, Subject
from regate.rego.tracing.index_planner import IndexingPlanner
from regate.rego.values import Value


class _Cursor(Struct):
    """How far the planning of a body has come."""

    scope: ir.Local
    reported: int  # how many of the bound variables
    expr: Subject | None = None


class EventPlanner(IndexingPlanner):
    shows_calls = True
    _cursor: _Cursor | None = None
    _heading: Subject | None = None  # whose body comes next
    _unopened: Expr | None = None  # a `not` or an `every`, which is a scope of its own

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        self._origins = {
            rule: (below.name, written)
            for below in node.rule_nodes()
            for rule, written in zip(below.rules, below.written, strict=True)
        }
        procedure = super().rule(node, key_count)
        result, place = procedure.result, procedure.result.location
        with self.nested() as defined:
            self.probe(EventLog.begin_call, log := self.observer(EventLog))
            defined.append(result)
            self.probe(EventLog.end_call, log)
            defined.append(ir.Emit(place, result.target))
        with self.nested() as undefined:
            self.probe(EventLog.end_call, self.observer(EventLog))
            undefined.append(ir.Emit(place, self.fail()))
        either = ir.Collect(place, ir.Local(), "first", [defined, undefined])
        return replace(procedure, result=either)

    def branch(self, rule: Rule, branch: Branch) -> ir.Operand:
        name, written = self._origins[rule]
        self._heading = Subject(
            _shown(rule, written, rule.branches.index(branch)), branch.location, name
        )
        true = Expr(Constant(True, branch.location), branch.location)
        return super().branch(rule, replace(branch, body=branch.body or (true,)))

    def body(self, body: Body) -> None:
        definition, self._heading = self._heading, None
        with self._inside(definition or Subject(body, body[0].location if body else self.location)):
            super().body(body)
            self._exit()

    def expr(self, expr: Expr) -> None:
        self._begin(expr)
        self._unopened = expr if expr.negated or type(expr.form) is Every else None
        super().expr(expr)

    def form(self, form: Form) -> None:
        expr, self._unopened = self._unopened, None
        if expr is None:
            super().form(form)
        elif expr.negated:
            with self._inside(Subject((inner := replace(expr, negated=False),), expr.location)):
                self._begin(inner)
                super().form(form)
                self._exit()
        else:
            with self._inside(Subject(expr, expr.location)):
                super().form(form)

    def call(self, call: Call) -> ir.Operand:
        result = super().call(call)
        if call.name == ("trace",) and (cursor := self._cursor):
            self.probe(Scope.note, cursor.scope, ir.Const(cursor.expr), self.value(call.args[0]))
        return result

    def invoke(self, function: ir.Operand, *args: ir.Operand, partial: bool = True) -> ir.Local:
        """Anything but a probe may evaluate a rule, whose caller the log must know."""
        if type(function) is not ir.Const:
            self._name_caller()
        return super().invoke(function, *args, partial=partial)

    def enter_rule(self, function: Callable[..., Value], *operands: ir.Operand) -> ir.Local:
        self._name_caller()
        return super().enter_rule(function, *operands)

    def _name_caller(self) -> None:
        if cursor := self._cursor:
            self.probe(Scope.resume, cursor.scope, ir.Const(cursor.expr))
        else:
            self.probe(EventLog.return_to_call, self.observer(EventLog))

    @contextmanager
    def _inside(self, subject: Subject) -> Iterator[None]:
        if outer := self._cursor:
            scope = self.probe(Scope.enter, outer.scope, ir.Const(subject))
        elif type(subject.node) is Rule:
            scope = self.probe(EventLog.enter_rule, self.observer(EventLog), ir.Const(subject))
        else:
            log = self.observer(EventLog)
            scope = self.probe(EventLog.enter, log, ir.Const(None), ir.Const(subject))
        self._cursor = _Cursor(scope, outer.reported if outer else 0)
        yield
        self._cursor = outer

    def _begin(self, expr: Expr) -> None:
        cursor = self._cursor
        assert cursor
        cursor.expr = Subject(
            expr, expr.location, index=cursor.expr.index + 1 if cursor.expr else 0
        )
        self.probe(Scope.eval, cursor.scope, ir.Const(cursor.expr), *self._newly_bound(cursor))

    def _exit(self) -> None:
        assert self._cursor
        self.probe(Scope.exit, self._cursor.scope, *self._newly_bound(self._cursor))

    def _newly_bound(self, cursor: _Cursor) -> list[ir.Operand]:
        known, cursor.reported = cursor.reported, len(self.bound)
        new = dict(islice(self.bound.items(), known, None))
        return [ir.Const(known), ir.Const(tuple(new)), *new.values()]


def _shown(rule: Rule, written: Rule, first: int) -> Rule:
    """The analysed rule from one branch on, with the parts of its head that analysis drops."""
    pairs = zip(rule.branches[first:], written.branches[first:], strict=True)
    branches = tuple([replace(branch, assigns=source.assigns) for branch, source in pairs])
    path = (*written.path[: len(constant_prefix(written.path))], *rule.path)
    return replace(rule, path=path, branches=branches)

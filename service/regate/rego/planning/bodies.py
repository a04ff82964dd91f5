"""Plans bodies: expressions, `not`, `every`, `with`, calls and comprehensions."""

from collections.abc import Set

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import PRINT, is_root
from regate.rego.builtins.interpolation import is_printing, print_at
from regate.rego.builtins.registry import CallSite
from regate.rego.planning.steps import (
    Apply,
    Const,
    DocumentLink,
    Emit,
    Local,
    Not,
    Operand,
    RuleLink,
    Scan,
)
from regate.rego.planning.terms import TermPlanner
from regate.rego.runtime import overrides
from regate.rego.runtime.access import is_collection
from regate.rego.runtime.documents import DUPLICATE_KEY
from regate.rego.syntax.nodes import (
    Body,
    Call,
    Comprehension,
    Every,
    Expr,
    Form,
    FunctionName,
    NotBody,
    Ref,
    SomeDecl,
    SomeIn,
    Unify,
    With,
)


class BodyPlanner(TermPlanner):
    """`mocked` names the functions that some `with` replaces. Calls of the rest pay nothing."""

    def __init__(self, analysis: Analysis, mocked: Set[str]) -> None:
        super().__init__(analysis.tree)
        self.builtins = analysis.builtins
        self.mocked = mocked

    def body(self, body: Body) -> None:
        for expr in body:
            self.expr(expr)

    def expr(self, expr: Expr) -> None:
        self.location = expr.location
        outer = self.context
        for modifier in expr.withs:
            self.context = self._derive(modifier)
        if expr.negated:
            with self.nested() as negated:
                self.form(expr.form)
            self.steps.append(Not(expr.location, negated))
        else:
            self.form(expr.form)
        self.context = outer

    def form(self, form: Form) -> None:
        assert not isinstance(form, SomeDecl | SomeIn)
        match form:
            case Unify(right=Call()):
                self.match(form.left, self.value(form.right))
            case Unify():
                self.unify(form.left, form.right)
            case Every():
                self._every(form)
            case NotBody():
                with self.nested() as negated:
                    self.body(form.body)
                self.steps.append(Not(self.location, negated))
            case Call(name=name, args=(operands,)) if name == PRINT:
                # A body that always fails, under `not`: whatever happens in it, `print` holds.
                with self.nested() as printing:
                    self.holds(self.invoke(is_printing, self.context, partial=False))
                    place = Const(self.location)
                    self.invoke(print_at, self.context, place, self.value(operands), partial=False)
                    self.fail()
                self.steps.append(Not(self.location, printing))
            case _:
                self.holds(self.value(form))

    def _every(self, every: Every) -> None:
        """There is no item for which the body fails."""
        domain = self.value(every.domain)
        self.holds(self.invoke(is_collection, domain, partial=False))
        with self.nested() as counterexample:
            scan = Scan(self.location, Local() if every.key else None, Local(), domain)
            self.steps.append(scan)
            if every.key and scan.key:
                self.match(every.key, scan.key)
            self.match(every.value, scan.value)
            with self.nested() as body:
                self.body(every.body)
            self.steps.append(Not(self.location, body))
        self.steps.append(Not(self.location, counterexample))

    def comprehension(self, comprehension: Comprehension) -> Operand:
        with self.nested() as body:
            self.body(comprehension.body)
            key = self.value(comprehension.key) if comprehension.key else None
            body.append(Emit(comprehension.location, self.value(comprehension.value), key))
        return self.collect(comprehension.kind, [body], DUPLICATE_KEY)

    def call(self, call: Call) -> Operand:
        name = ".".join(call.name)
        args = tuple([self.value(arg) for arg in call.args])
        if name in self.mocked:
            original = self._function(call.name)
            return self.invoke(overrides.call_mockable, self.context, Const(name), original, *args)
        if call.name[0] == "data":
            return self.invoke(self._function(call.name), self.context, *args)
        builtin = self.builtins[name]
        self.steps.append(Apply(call.location, result := Local(), builtin, self.context, args))
        if builtin.relation:
            solutions, result = result, Local()
            self.steps.append(Scan(call.location, None, result, solutions))
        return result

    def _function(self, name: tuple[str, ...]) -> Operand:
        if name[0] == "data":
            return RuleLink(name[1:])
        return Const(CallSite(self.builtins[".".join(name)], self.location).call)

    def _derive(self, modifier: With) -> Local:
        target, value, parent = modifier.target, modifier.value, self.context
        if isinstance(target, FunctionName):
            name = Const(".".join(target.value))
            if isinstance(value, FunctionName):
                mock = self._function(value.value)
                return self.invoke(overrides.with_function, parent, name, mock, partial=False)
            return self.invoke(
                overrides.with_result, parent, name, self.value(value), partial=False
            )
        path = target.path if isinstance(target, Ref) else ()
        change = self.build(list, [self.value(key) for key in path]), self.value(value)
        if is_root(target, "input"):
            return self.invoke(overrides.with_input, parent, *change, partial=False)
        return self.invoke(overrides.with_data, parent, DocumentLink(()), *change, partial=False)

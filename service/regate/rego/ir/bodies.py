"""Plans bodies: expressions, `not`, `every`, `with`, calls and comprehensions."""

from collections.abc import Set
from functools import lru_cache

from regate.rego import ir
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import PRINT, is_root
from regate.rego.builtins.registry import Builtin, python_types
from regate.rego.ir.terms import TermPlanner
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
from regate.rego.values import Undefined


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
            self.steps.append(ir.Not(expr.location, negated))
        else:
            self.form(expr.form)
        self.context = outer

    def form(self, form: Form) -> None:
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
                self.steps.append(ir.Not(self.location, negated))
            case Call(name=name, args=(operands,)) if name == PRINT:
                # A body that always fails, under `not`: whatever happens in it, `print` holds.
                with self.nested() as printing:
                    self.holds(self.run("is_printing", self.context))
                    place = ir.Const(self.location)
                    self.run("print_at", self.context, place, self.value(operands))
                    self.fail()
                self.steps.append(ir.Not(self.location, printing))
            case _:
                assert not isinstance(form, (SomeDecl, SomeIn))
                self.holds(self.value(form))

    def _every(self, every: Every) -> None:
        """There is no item for which the body fails."""
        domain = self.value(every.domain)
        self.holds(self.run("is_collection", domain))
        with self.nested() as counterexample:
            scan = ir.Scan(self.location, ir.Local() if every.key else None, ir.Local(), domain)
            self.steps.append(scan)
            if every.key and scan.key:
                self.match(every.key, scan.key)
            self.match(every.value, scan.value)
            with self.nested() as body:
                self.body(every.body)
            self.steps.append(ir.Not(self.location, body))
        self.steps.append(ir.Not(self.location, counterexample))

    def comprehension(self, comprehension: Comprehension) -> ir.Operand:
        with self.nested() as body:
            self.body(comprehension.body)
            key = self.value(comprehension.key) if comprehension.key else None
            body.append(ir.Emit(comprehension.location, self.value(comprehension.value), key))
        return self.collect(comprehension.kind, [body], DUPLICATE_KEY)

    def call(self, call: Call) -> ir.Operand:
        name = ".".join(call.name)
        args = tuple([self.value(arg) for arg in call.args])
        if name in self.mocked:
            mockable, original = ir.Runtime("call_mockable"), self._function(call.name)
            return self.invoke(mockable, self.context, ir.Const(name), original, *args)
        if call.name[0] == "data":
            return self.invoke(self._function(call.name), self.context, *args)
        builtin, at, result = self.builtins[name], call.location, ir.Local()
        site = ir.Const(ir.BuiltinLink(name, "site", (at,)))
        self.steps.append(ir.Apply(at, result, self.context, args, _signature(builtin), site))
        if builtin.relation:
            solutions, result = result, ir.Local()
            self.steps.append(ir.Scan(call.location, None, result, solutions))
        return result

    def _function(self, name: tuple[str, ...]) -> ir.Operand:
        if name[0] == "data":
            return ir.RuleLink(name[1:])
        return ir.Const(ir.BuiltinLink(".".join(name), "call", (self.location,)))

    def _derive(self, modifier: With) -> ir.Local:
        target, value, parent = modifier.target, modifier.value, self.context
        if isinstance(target, FunctionName):
            name = ir.Const(".".join(target.value))
            if isinstance(value, FunctionName):
                return self.run("with_function", parent, name, self._function(value.value))
            return self.run("with_result", parent, name, self.value(value))
        path = target.path if isinstance(target, Ref) else ()
        keys = [self.value(key) for key in path]
        constants = [key.value for key in keys if type(key) is ir.Const]
        place = ir.Const(constants) if len(constants) == len(keys) else self.build(list, keys)
        if is_root(target, "input"):
            return self.run("with_input", parent, place, self.value(value))
        return self.run("with_data", parent, ir.DocumentLink(()), place, self.value(value))


@lru_cache(1024)
def _signature(builtin: Builtin) -> ir.Signature:
    results = python_types(builtin.result_annotation)
    return ir.Signature(
        builtin.name,
        builtin.operand_types,
        None if results is None else frozenset(results) - {Undefined},
        builtin.takes_context,
        builtin.nondeterministic,
    )

"""Orders each body so that every variable is bound before it is read, or reports it as unsafe.

Takes bodies whose calls are lifted. Like OPA it sweeps a body again and again, taking in written
order each expression that is ready.
"""

from collections.abc import Iterable, Set
from heapq import heappop, heappush

from msgspec import Struct
from msgspec.structs import replace

from regate.rego.analysis.terms import (
    Closure,
    component_pairs,
    local_names,
    map_parts,
    pattern_vars,
    scan,
    written_name,
)
from regate.rego.errors import COMPILE_ERROR, UNSAFE_VAR_ERROR, RegoError
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import Node, walk

_NOTHING: Set[str] = frozenset()


class _Pending(Struct):
    """An expression, with the variables that it needs."""

    expr: nodes.Expr
    variables: list[nodes.Var]  # outside its closures
    closures: list[Closure]


class Orderer:
    def __init__(self, errors: list[RegoError]) -> None:
        self._errors = errors

    def rule(self, rule: nodes.Rule) -> nodes.Rule:
        args = rule.args or ()
        bound = {variable.name for arg in args for variable in pattern_vars(arg)}
        self._require(args, bound)
        branches = [
            nodes.Branch(b.value, self.body(b.body, bound, [*rule.path, b.value]), b.location)
            for b in rule.branches
        ]
        return replace(rule, branches=tuple(branches))

    def body(
        self, body: nodes.Body, outer: Set[str], head: Iterable[nodes.Term] = ()
    ) -> nodes.Body:
        pending = {
            index: _Pending(expr, *scan([expr if expr.withs else expr.form]))
            for index, expr in enumerate(body)
        }
        own = {variable.name for each in pending.values() for variable in each.variables}
        safe = set(outer)
        ordered: list[nodes.Expr] = []
        # An expression is tried again only once a variable that it waits for is bound.
        turns = [(0, index) for index in pending]  # by sweep, then as written
        waiting: dict[str, set[int]] = {}
        while turns:
            sweep, index = heappop(turns)
            if not (each := pending.get(index)):
                continue
            unbound = [variable for variable in each.variables if variable.name not in safe]
            outputs = _outputs(each.expr, unbound, safe) if unbound else _NOTHING
            awaited = (_captured(each.closures) & own) - safe if each.closures else _NOTHING
            missing = {variable.name for variable in unbound}
            # `x = [y | y = x]` would need its own result.
            if not missing <= outputs or (awaited and not awaited < outputs):
                for name in missing | awaited:
                    waiting.setdefault(name, set()).add(index)
                continue
            del pending[index]
            safe |= outputs
            ordered.append(self._enter(each.expr, safe) if each.closures else each.expr)
            if waiting:
                for other in {other for name in outputs for other in waiting.pop(name, ())}:
                    heappush(turns, (sweep + (other < index), other))
        if pending:
            self._report(list(pending.values()), safe)
            return body
        self._require(head, safe)
        return tuple(ordered)

    def _enter(self, expr: nodes.Expr, safe: Set[str]) -> nodes.Expr:
        return replace(expr, form=self._form(expr.form, safe))

    def _form(self, form: nodes.Form, safe: Set[str]) -> nodes.Form:
        assert type(form) is not nodes.SomeDecl
        assert type(form) is not nodes.SomeIn
        match form:
            case nodes.Unify():
                return nodes.Unify(
                    self._term(form.left, safe), self._term(form.right, safe), form.declares
                )
            case nodes.Every():
                bound = {form.value.name, *([form.key.name] if form.key else [])}
                return replace(form, body=self.body(form.body, safe | bound))
            case nodes.NotBody():
                return nodes.NotBody(self.body(form.body, safe), form.braced)
        return self._term(form, safe)

    def _term(self, term: nodes.Term, safe: Set[str]) -> nodes.Term:
        if type(term) is nodes.Var:
            return term
        if not isinstance(term, nodes.Comprehension):
            return map_parts(term, lambda part: self._term(part, safe))
        if isinstance(term, nodes.Interpolation):
            for variable in scan(term.body)[0]:
                if variable.name not in safe and (name := written_name(variable.name)):
                    message = f"var {name} is undeclared"
                    self._errors.append(RegoError(COMPILE_ERROR, message, variable.location))
                    return term
        head = [*filter(None, [term.key]), term.value]
        return replace(term, body=self.body(term.body, safe, head))

    def _require(self, terms: Iterable[nodes.Term], safe: Set[str]) -> None:
        for variable in scan(terms)[0]:
            if variable.name not in safe:
                self._unsafe(variable, "no expression of the body gives it a value")

    def _report(self, stuck: list[_Pending], safe: Set[str]) -> None:
        """Names the variables at the root of the trouble, rather than all that wait on them."""
        assigned = {
            variable.name
            for each in stuck
            if isinstance(form := each.expr.form, nodes.Unify) and form.declares
            for variable in pattern_vars(form.left)
        }
        unsafe: dict[str, tuple[nodes.Var, nodes.Expr]] = {}
        for each in stuck:
            for variable in each.variables:
                if variable.name not in safe and written_name(variable.name):
                    unsafe.setdefault(variable.name, (variable, each.expr))
        causes = [found for name, found in unsafe.items() if name not in assigned]
        for variable, expr in causes or unsafe.values():
            self._unsafe(variable, _hint(written_name(variable.name), expr))
        if not unsafe:
            location = stuck[0].expr.location
            self._errors.append(RegoError(UNSAFE_VAR_ERROR, "expression is unsafe", location))

    def _unsafe(self, variable: nodes.Var, hint: str) -> None:
        message = f"var {written_name(variable.name)} is unsafe"
        self._errors.append(RegoError(UNSAFE_VAR_ERROR, message, variable.location, hint))


def outputs_in_order(body: nodes.Body) -> set[str] | None:
    """The variables that a body binds as it stands. None if it reads one that it has not bound."""
    safe = set[str]()
    for expr in body:
        unbound = [variable for variable in scan([expr])[0] if variable.name not in safe]
        safe |= _outputs(expr, unbound, safe) if unbound else _NOTHING
        if any(variable.name not in safe for variable in unbound):
            return None
    return safe


def _hint(name: str, expr: nodes.Expr) -> str:
    if expr.negated:
        return "`not` binds no variable: iterate outside the negation, or use `every`"
    if name in ("in", "every", "if", "contains"):
        return f"in Rego v0, `{name}` needs `import future.keywords.{name}`"
    return f"nothing gives `{name}` a value: check its spelling, or assign it with `:=`"


def _captured(closures: list[Closure]) -> set[str]:
    return {node.name for node in walk(closures) if type(node) is nodes.Var}


def _outputs(expr: nodes.Expr, unbound: list[nodes.Var], safe: Set[str]) -> Set[str]:
    """The variables that the expression binds, once `safe` are bound."""
    form = expr.form
    if expr.negated or type(form) is nodes.Every or type(form) is nodes.NotBody:
        return _NOTHING
    if type(form) is nodes.Unify and unbound == [form.left]:  # the usual `x := ...`
        return {unbound[0].name}
    if not all(local_names(modifier.value) <= safe for modifier in expr.withs):
        return _NOTHING
    bound: set[str] = set()

    def is_bound(node: Node) -> bool:
        return all(name in safe or name in bound for name in local_names(node))

    for ref in walk([form], comprehensions=False):
        if type(ref) is nodes.Ref and local_names(ref.head) <= safe:
            bound.update(variable.name for step in ref.path for variable in pattern_vars(step))
    pairs = [(form.left, form.right)] if isinstance(form, nodes.Unify) else []
    while pairs:
        waiting = []
        for left, right in pairs:
            if parts := component_pairs(left, right):
                waiting += parts
            elif is_bound(right):
                bound.update(variable.name for variable in pattern_vars(left))
            elif is_bound(left) and not isinstance(right, nodes.Call):
                bound.update(variable.name for variable in pattern_vars(right))
            else:
                waiting.append((left, right))
        if waiting == pairs:
            break
        pairs = waiting
    return {name for name in bound if name not in safe and name not in nodes.ROOTS}

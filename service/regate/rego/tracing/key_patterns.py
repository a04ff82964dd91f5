"""Reading a partial rule with a key that is partly known, as in `deny[{"id": "A", "msg": msg}]`.

OPA gives up a definition as soon as its key cannot match. Here the rule is evaluated whole, and is
shown the pattern so that it can do the same.
"""

from collections.abc import Callable, Sequence

from regate.rego import ir
from regate.rego.analysis.terms import local_names
from regate.rego.analysis.tree import Kind, RuleNode
from regate.rego.runtime.context import Context
from regate.rego.runtime.documents import Cursor, cursor_step
from regate.rego.syntax.nodes import ArrayTerm, Constant, Expr, ObjectTerm, Rule, Term, Var
from regate.rego.tracing.probes import ProbingPlanner
from regate.rego.values import UNDEFINED, Value, equal, to_key

_PATTERN = "key pattern"  # with a rule's name, its key in `Context.memo`


class KeyPatternPlanner(ProbingPlanner):
    _keyed: tuple[Rule, Term] | None = None  # the definition being planned, and its first key

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        self._name = node.name
        return super().rule(node, key_count)

    def _keyed_branch(self, rule: Rule, keys: Sequence[Term], params: list[ir.Local]) -> ir.Operand:
        if not params:
            self._keyed = rule, keys[0]
            self._require_match(keys[0])
        return super()._keyed_branch(rule, keys, params)

    def expr(self, expr: Expr) -> None:
        is_own = self._keyed and expr in self._keyed[0].branches[0].body
        unbound = local_names(self._keyed[1]) - self.bound.keys() if self._keyed and is_own else ()
        super().expr(expr)
        if self._keyed and not self.bound.keys().isdisjoint(unbound):
            self._require_match(self._keyed[1])

    def _require_match(self, key: Term) -> None:
        self.holds(self.probe(_admits, self.context, ir.Const(self._name), self._known_parts(key)))

    def _rule(self, node: RuleNode, path: Sequence[Term]) -> ir.Operand:
        is_pattern = path and type(path[0]) in (ArrayTerm, ObjectTerm)
        if node.kind is Kind.COMPLETE or not is_pattern or self.is_ground(path[0]):
            return super()._rule(node, path)
        operands = ir.Const(node.name), ir.RuleLink(node.path), self._known_parts(path[0])
        return self._follow(self.enter_rule(_evaluate_for, *operands), path)

    def _cursor_step(self, source: ir.Operand, key: ir.Operand, rest: Sequence[Term]) -> ir.Local:
        if not rest:
            return super()._cursor_step(source, key, rest)
        return self.enter_rule(_step_for, source, key, self._known_parts(rest[0]))

    def enter_rule(self, function: Callable[..., Value], *operands: ir.Operand) -> ir.Local:
        """Unlike a probe, the function may evaluate a rule."""
        return self.invoke(ir.Const(function), self.context, *operands)

    def _known_parts(self, term: Term) -> ir.Operand:
        """The term's value, with `UNDEFINED` for each part that is not known yet."""
        if isinstance(term, Constant):
            return ir.Const(term.value)
        if type(term) is Var and term.name in self.bound:
            return self.bound[term.name]
        if type(term) is ArrayTerm:
            return self.probe(_array, *map(self._known_parts, term.items))
        if type(term) is ObjectTerm:
            keys = [to_key(key.value) for key, _ in term.entries if isinstance(key, Constant)]
            if len(keys) == len(term.entries):
                items = [self._known_parts(item) for _, item in term.entries]
                return self.probe(_object, ir.Const(keys), *items)
        return self.probe(_unknown)


def _array(*items: Value) -> Value:
    return list(items)


def _object(keys: list[object], *items: Value) -> Value:
    return dict(zip(keys, items, strict=True))


def _unknown() -> Value:
    return UNDEFINED


def _admits(context: Context, name: str, key: Value) -> bool:
    return _can_match(context.memo.get((_PATTERN, name), UNDEFINED), key)


def _can_match(first: Value, second: Value) -> bool:
    if first is UNDEFINED or second is UNDEFINED:
        return True
    if type(first) is list and type(second) is list:
        return len(first) == len(second) and all(map(_can_match, first, second))
    if type(first) is dict and type(second) is dict:
        return first.keys() == second.keys() and all(_can_match(first[k], second[k]) for k in first)
    return {list, dict}.isdisjoint((type(first), type(second))) and equal(first, second)


def _evaluate_for(
    context: Context, name: str, rule: Callable[[Context], Value], pattern: Value
) -> Value:
    memo = context.memo
    if name in memo or pattern is UNDEFINED:
        return rule(context)
    memo[_PATTERN, name] = pattern
    value = rule(context)
    del memo[_PATTERN, name]
    memo.pop(name, None)  # it may lack members
    return value


def _step_for(context: Context, source: Value, key: Value, pattern: Value) -> Value:
    child = source.document.children.get(to_key(key)) if type(source) is Cursor else None
    if child and child.evaluate:
        return _evaluate_for(context, child.name, child.evaluate, pattern)
    return cursor_step(context, source, key)

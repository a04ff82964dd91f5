"""Plans rules so that they evaluate what OPA evaluates, in its order. No value changes."""

from collections.abc import Sequence

from msgspec.structs import replace

from regate.rego import ir
from regate.rego.analysis.tree import Kind, RuleNode
from regate.rego.ir.rules import FUNCTION_CONFLICT, RULE_CONFLICT
from regate.rego.runtime.context import Context
from regate.rego.runtime.documents import DUPLICATE_KEY
from regate.rego.syntax.nodes import Branch, Comprehension, Expr, Rule, Term, Unify
from regate.rego.tracing.comprehension_index import group_keys
from regate.rego.tracing.index import RuleIndex, Selection
from regate.rego.tracing.key_patterns import KeyPatternPlanner
from regate.rego.tracing.tests import case_prefix
from regate.rego.values import UNDEFINED, Array, Value, to_key, type_name


class IndexingPlanner(KeyPatternPlanner):
    shows_calls = False
    _expr: Expr | None = None

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        pairs = [
            pair
            for below in (node.rule_nodes() if node.kind is Kind.OBJECT else [node])
            for pair in zip(below.rules, below.written, strict=True)
            if not pair[0].default
        ]
        with_cases = [rule for rule, written in pairs if case_prefix(written) is not None]
        self._index = RuleIndex([rule for rule, _ in pairs], with_cases, self.tree)
        self._selection = ir.Local("selection")
        procedure = super().rule(node, key_count)
        result, place = procedure.result, procedure.result.location
        args = procedure.params[: 1 + node.arity]
        lookup = ir.Const(self._index.lookup)
        steps: list[ir.Step] = [ir.Invoke(place, self._selection, lookup, args, False), result]
        value = result.target
        if node.kind is Kind.SET and key_count:  # OPA goes on after it has found the member
            result.kind = "array"
            steps.append(ir.Scan(place, None, value := ir.Local(), result.target))
        steps.append(ir.Emit(place, value))
        return replace(procedure, result=ir.Collect(place, ir.Local(), "first", [steps]))

    def _keyed_branch(self, rule: Rule, keys: Sequence[Term], params: list[ir.Local]) -> ir.Operand:
        if (number := self._index.numbers.get(rule.branches[0])) is not None:
            self.holds(self.probe(Selection.has, self._selection, ir.Const(number)))
        return super()._keyed_branch(rule, keys, params)

    def _complete(self, node: RuleNode, params: list[ir.Local]) -> None:
        conflict = FUNCTION_CONFLICT if params else RULE_CONFLICT
        place, selection = self.location, self._selection
        with self.nested() as defined:
            with self.nested() as search:
                numbers = self.probe(Selection.numbers, selection)
                search.append(ir.Scan(place, None, number := ir.Local(), numbers, listed=True))
                self.holds(self.probe(Selection.is_needed, selection, number))
                bodies = [
                    self._attempt(rule, branch, number, params, conflict)
                    for rule in node.rules
                    if not rule.default
                    for branch in rule.branches
                ]
                self.collect("first", bodies) if bodies else self.fail()
            with self.nested() as searched:  # which holds, whether or not the search ends early
                searched.append(ir.Not(place, search))
                self.fail()
            defined.append(ir.Not(place, searched))
            defined.append(ir.Emit(place, self.invoke(ir.Const(Selection.value), selection)))
        defaults = [self._definition(rule, params, conflict) for rule in node.rules if rule.default]
        self.collect("first", [defined, *defaults[:1]])

    def _attempt(
        self, rule: Rule, branch: Branch, wanted: ir.Local, params: list[ir.Local], conflict: str
    ) -> list[ir.Step]:
        """Reaches its end if the rule needs no other solution."""
        number = ir.Const(self._index.numbers[branch])
        with self.nested() as steps:
            self.location = rule.head_location
            steps.append(ir.Equal(self.location, wanted, number))
            for pattern, param in zip(rule.args or (), params, strict=True):
                self.match(pattern, param)
            value = self.branch(rule, branch)
            blame = ir.Const(conflict), ir.Const(branch.location)
            self.holds(self.probe(Selection.settles, self._selection, number, value, *blame))
            steps.append(ir.Emit(branch.location, ir.Const(True)))
        return steps

    def expr(self, expr: Expr) -> None:
        self._expr = expr
        super().expr(expr)

    def unify(self, left: Term, right: Term) -> None:
        """OPA evaluates a comprehension last, and only beside a value of its own type."""
        swaps = type(left) is Comprehension and type(right) is not Comprehension
        super().unify(*((right, left) if swaps else (left, right)))

    def match(self, pattern: Term, value: ir.Operand) -> None:
        if type(pattern) is Comprehension:
            self.steps.append(
                ir.Equal(self.location, self.probe(type_name, value), ir.Const(pattern.kind))
            )
        super().match(pattern, value)

    def comprehension(self, comprehension: Comprehension) -> ir.Operand:
        expr = self._expr
        is_plain = expr and type(expr.form) is Unify and not (expr.negated or expr.withs)
        if not (is_plain and (names := group_keys(comprehension, self.bound.keys()))):
            return super().comprehension(comprehension)
        place, wanted = comprehension.location, self.build(list, [self.bound[n] for n in names])
        groups = self._groups(comprehension, names)
        with self.nested() as body:
            rows = self.probe(_group, groups, wanted)
            body.append(ir.Scan(place, None, row := ir.Local(), rows, listed=True))
            key = self.lookup(row, [ir.Const(2)]) if comprehension.key else None
            body.append(ir.Emit(place, self.lookup(row, [ir.Const(1)]), key))
        return self.collect(comprehension.kind, [body], DUPLICATE_KEY)

    def _groups(self, comprehension: Comprehension, names: list[str]) -> ir.Local:
        """Rows of the variables' values, the item and its key. They are made once in a context."""
        place, memo = comprehension.location, (self.context, ir.Const(ir.Token()))
        with self.nested() as known:
            known.append(ir.Emit(place, self.invoke(ir.Const(_recall), *memo)))
        with self.nested() as unknown:
            with self.nested() as body:
                self.unbind(names)
                self.body(comprehension.body)
                group = self.build(list, [self.bound[name] for name in names])
                head = map(self.value, filter(None, [comprehension.value, comprehension.key]))
                body.append(ir.Emit(place, self.build(list, [group, *head])))
            rows = self.collect("array", [body])
            unknown.append(ir.Emit(place, self.probe(_remember, *memo, rows)))
        return self.collect("first", [known, unknown])

    def unbind(self, names: list[str]) -> None:
        self.bound = {name: value for name, value in self.bound.items() if name not in names}


def _recall(context: Context, token: object) -> Value:
    return context.memo.get(token, UNDEFINED)


def _remember(context: Context, token: object, rows: Array) -> Value:
    groups = context.memo[token] = dict[object, Array]()
    for row in rows:
        groups.setdefault(to_key(row[0]), []).append(row)
    return groups


def _group(groups: dict[object, Array], wanted: Array) -> Array:
    return groups.get(to_key(wanted), [])

"""Plans the procedure of a rule, out of all its definitions, and that of a query."""

from collections.abc import Sequence

from regate.rego import ir
from regate.rego.analysis.tree import Kind, RuleNode
from regate.rego.ir.bodies import BodyPlanner
from regate.rego.location import Location
from regate.rego.runtime.documents import DUPLICATE_KEY
from regate.rego.syntax.nodes import ArrayTerm, Body, Branch, Constant, ObjectTerm, Rule, Term, Var
from regate.rego.values import equal, from_key

RULE_CONFLICT = "complete rules must not produce multiple outputs"
FUNCTION_CONFLICT = "functions must not produce multiple outputs for same inputs"


class RulePlanner(BodyPlanner):
    """Plans one procedure."""

    shows_calls = False  # whether its probes must see every call of a function

    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        """With keys, plans only the member of a partial rule at those keys."""
        self.location = node.rules[0].head_location
        params = [ir.Local() for _ in range(key_count or node.arity)]
        if node.kind in (Kind.COMPLETE, Kind.FUNCTION):
            self._complete(node, params)
        elif node.kind is Kind.SET:
            bodies = [self._member(rule, params) for rule in node.rules]
            self.collect("first" if params else "set", bodies)
        elif node.children or any(rule.contains or rule.path[1:] for rule in node.rules):
            self._nested_object(node, params)
        else:
            bodies = [self._entry(rule, params) for rule in node.rules]
            self.collect("single" if params else "object", bodies, DUPLICATE_KEY)
        return self._procedure(node.name, params, memoised=not params)

    def query(self, body: Body, results: Sequence[str], location: Location) -> ir.Procedure:
        """Each solution is an array of the values of the `results` variables."""
        self.location = location
        with self.nested() as steps:
            self.body(body)
            row = [self.value(Var(name, location)) for name in results]
            steps.append(ir.Emit(location, self.build(list, row)))
        self.collect("array", [steps])
        return self._procedure("query", [], memoised=False)

    def _procedure(self, name: str, params: list[ir.Local], *, memoised: bool) -> ir.Procedure:
        (result,) = self.steps
        assert isinstance(result, ir.Collect)
        return ir.Procedure(name, (self.context, *params), result, "decision" if memoised else None)

    def branch(self, rule: Rule, branch: Branch) -> ir.Operand:
        """Plans the body of a definition, or of one `else`, and then its value."""
        self.body(branch.body)
        self.location = branch.location
        return self.value(branch.value)

    def _complete(self, node: RuleNode, params: list[ir.Local]) -> None:
        conflict = FUNCTION_CONFLICT if params else RULE_CONFLICT
        rules = [rule for rule in node.rules if not rule.default]
        defaults = [rule for rule in node.rules if rule.default]
        bodies = [self._definition(rule, params, conflict) for rule in rules]
        if not defaults:
            self._one_value(bodies, conflict)
            return
        with self.nested() as defined:
            defined.append(ir.Emit(self.location, self._one_value(bodies, conflict)))
        self.collect("first", [defined, self._definition(defaults[0], params, conflict)])

    def _definition(self, rule: Rule, params: list[ir.Local], conflict: str) -> list[ir.Step]:
        with self.nested() as steps:
            self.location = rule.head_location
            for pattern, param in zip(rule.args or (), params, strict=True):
                self.match(pattern, param)
            if len(rule.branches) == 1:
                value = self.branch(rule, rule.branches[0])
            else:
                alternatives = [self._alternative(rule, b, conflict) for b in rule.branches]
                value = self.collect("first", alternatives)
            steps.append(ir.Emit(rule.head_location, value))
        return steps

    def _alternative(self, rule: Rule, branch: Branch, conflict: str) -> list[ir.Step]:
        with self.nested() as steps:
            with self.nested() as body:
                body.append(ir.Emit(branch.location, self.branch(rule, branch)))
            steps.append(ir.Emit(branch.location, self._one_value([body], conflict)))
        return steps

    def _one_value(self, bodies: list[list[ir.Step]], conflict: str) -> ir.Local:
        """If every body gives the same constant, the first solution settles it."""
        values = [emit.value for *_, emit in bodies if isinstance(emit, ir.Emit)]
        constants = [value.value for value in values if isinstance(value, ir.Const)]
        settled = len(constants) == len(bodies) and all(equal(c, constants[0]) for c in constants)
        kind: ir.CollectKind = "first" if settled else "single"
        return self.collect(kind, bodies, conflict)

    def _member(self, rule: Rule, params: list[ir.Local]) -> list[ir.Step]:
        with self.nested() as steps:
            value = self._keyed_branch(rule, [rule.branches[0].value], params)
            steps.append(ir.Emit(rule.head_location, value))
        return steps

    def _entry(self, rule: Rule, params: list[ir.Local]) -> list[ir.Step]:
        with self.nested() as steps:
            value = self._keyed_branch(rule, rule.path, params)
            key = None if params else self.value(rule.path[0])
            steps.append(ir.Emit(rule.head_location, value, key))
        return steps

    def _keyed_branch(self, rule: Rule, keys: Sequence[Term], params: list[ir.Local]) -> ir.Operand:
        """Binds the head's keys to those asked for first, which turns scans into lookups."""
        self.location = rule.head_location
        asked = list(zip(keys, params, strict=False))
        for key, param in asked:
            if _is_pattern(key):
                self.match(key, param)
        value = self.branch(rule, rule.branches[0])
        for key, param in asked:
            if not _is_pattern(key):
                self.match(key, param)
        return value

    def _nested_object(self, node: RuleNode, params: list[ir.Local]) -> None:
        with self.nested() as steps:
            bodies = []
            for below in node.rule_nodes():
                prefix = [
                    Constant(from_key(k), self.location) for k in below.path[len(node.path) :]
                ]
                if below.kind is Kind.COMPLETE:
                    bodies.append(self._leaf_row(below, prefix, params))
                elif below.kind is not Kind.FUNCTION:
                    bodies += [
                        self._row(rule, [*prefix, *rule.path], params) for rule in below.rules
                    ]
            rows = self.collect("array", bodies)
            value = self.run("nest", rows, ir.Const(self.location))
            steps.append(ir.Emit(self.location, self.lookup(value, params)))
        self.collect("first", [steps])

    def _leaf_row(
        self, leaf: RuleNode, keys: Sequence[Term], params: list[ir.Local]
    ) -> list[ir.Step]:
        with self.nested() as steps:
            for key, param in zip(keys, params, strict=False):
                self.match(key, param)
            self._emit_row(False, self.invoke(ir.RuleLink(leaf.path), self.context), keys)
        return steps

    def _row(self, rule: Rule, keys: Sequence[Term], params: list[ir.Local]) -> list[ir.Step]:
        with self.nested() as steps:
            self._emit_row(rule.contains, self._keyed_branch(rule, keys, params), keys)
        return steps

    def _emit_row(self, is_member: bool, value: ir.Operand, keys: Sequence[Term]) -> None:
        row = self.build(list, [ir.Const(is_member), value, *[self.value(key) for key in keys]])
        self.steps.append(ir.Emit(self.location, row))


def _is_pattern(term: Term) -> bool:
    """Whether matching binds all of the term's variables, unlike in `{x}` or `{key: 1}`."""
    if isinstance(term, ArrayTerm):
        return all(map(_is_pattern, term.items))
    if isinstance(term, ObjectTerm):
        return all(isinstance(key, Constant) and _is_pattern(item) for key, item in term.entries)
    return isinstance(term, Constant | Var)

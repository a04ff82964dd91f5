"""Plans terms: computing a value, matching a pattern against one, and following a ref."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import takewhile

from regate.rego import ir
from regate.rego.analysis.terms import component_pairs, local_names, pattern_vars, written_name
from regate.rego.analysis.tree import Kind, RuleNode, RuleTree
from regate.rego.ir.writer import StepWriter
from regate.rego.runtime.access import is_collection
from regate.rego.syntax.nodes import (
    ROOTS,
    ArrayTerm,
    Call,
    Comprehension,
    Constant,
    ObjectTerm,
    Ref,
    SetTerm,
    Term,
    Var,
)
from regate.rego.values import from_key, to_key

_PATTERNS = (ArrayTerm, ObjectTerm)


class TermPlanner(StepWriter, ABC):
    def __init__(self, tree: RuleTree) -> None:
        super().__init__()
        self.tree = tree
        # The constant keys of object literals that have computed ones too.
        self._written_entries: dict[ir.Operand, dict[object, ir.Operand]] = {}

    @abstractmethod
    def call(self, call: Call) -> ir.Operand: ...

    @abstractmethod
    def comprehension(self, comprehension: Comprehension) -> ir.Operand: ...

    def is_ground(self, term: Term) -> bool:
        if isinstance(term, Constant):
            return True
        if type(term) is Var:
            return term.name in self.bound or term.name in ROOTS
        return self.bound.keys() >= local_names(term)

    def value(self, term: Term) -> ir.Operand:
        if type(term) is Var:
            if term.name in ROOTS:
                return self._ref(term, ())
            return self.bound.get(term.name) or self.fail()
        if isinstance(term, Constant):
            return ir.Const(term.value)
        if type(term) is Ref:
            return self._ref(term.head, term.path)
        if type(term) is Call:
            return self.call(term)
        if type(term) is ObjectTerm:
            return self._object(term)
        if isinstance(term, Comprehension):
            return self.comprehension(term)
        assert isinstance(term, ArrayTerm | SetTerm)
        kind = list if isinstance(term, ArrayTerm) else frozenset
        return self.build(kind, [self.value(item) for item in term.items])

    def _object(self, term: ObjectTerm) -> ir.Operand:
        ordered = sorted(term.entries, key=lambda entry: _precedence(entry[0]))
        entries = [(self.value(key), self.value(item)) for key, item in ordered]
        built = self.build(dict, [operand for entry in entries for operand in entry])
        written = {
            to_key(key.value): item
            for (key, _), (_, item) in zip(ordered, entries, strict=True)
            if isinstance(key, Constant)
        }
        if len(written) < len(entries):
            self._written_entries[built] = written
        return built

    def match(self, pattern: Term, value: ir.Operand) -> None:
        if not self._binds(pattern):
            self.steps.append(ir.Equal(self.location, self.value(pattern), value))
        elif isinstance(pattern, Var):
            self.bound[pattern.name] = value
            if type(value) is ir.Local and value.hint == "t":
                value.hint = written_name(pattern.name) or "t"
        elif isinstance(pattern, ArrayTerm):
            self._require_shape(value, list, len(pattern.items))
            for index, item in enumerate(pattern.items):
                self.match(item, self.lookup(value, [ir.Const(index)]))
        elif isinstance(pattern, ObjectTerm):
            self._require_shape(value, dict, len(pattern.entries))
            for key, item in pattern.entries:
                self.match(item, self.lookup(value, [self.value(key)]))

    def _binds(self, pattern: Term) -> bool:
        if type(pattern) is Var:
            return not self.is_ground(pattern)
        return not all(map(self.is_ground, pattern_vars(pattern)))

    def _require_shape(self, value: ir.Operand, kind: type, length: int) -> None:
        self.holds(self.run("has_shape", value, ir.Runtime(kind.__name__), ir.Const(length)))

    def unify(self, left: Term, right: Term) -> None:
        start = len(self.steps)
        self._unify([(left, right)])
        if type(left) in _PATTERNS or type(right) in _PATTERNS:
            for step in self.steps[start:]:
                if type(step) is ir.Equal:
                    step.is_part = True

    def _unify(self, pairs: list[tuple[Term, Term]]) -> None:
        while pairs:
            waiting = []
            for first, second in pairs:
                if parts := component_pairs(first, second):
                    waiting += parts
                elif self._is_computable(first):
                    self.match(second, self.value(first))
                elif self._is_computable(second):
                    self.match(first, self.value(second))
                else:
                    waiting.append((first, second))
            if waiting == pairs:
                self.fail()
                return
            pairs = waiting

    def _is_computable(self, term: Term) -> bool:
        return self.is_ground(term.head if isinstance(term, Ref) else term)

    def _ref(self, head: Term, path: Sequence[Term]) -> ir.Operand:
        if isinstance(head, Var) and head.name == "data":
            return self._document(self.tree.root, path)
        if not (isinstance(head, Var) and head.name == "input"):
            source = self.value(head)
            # OPA finds a constant key of a literal before a computed one can overwrite it.
            while path and isinstance(path[0], Constant) and source in self._written_entries:
                if (item := self._written_entries[source].get(to_key(path[0].value))) is None:
                    break
                source, path = item, path[1:]
            return self._follow(source, path)
        root = ir.Root(self.context, "input")
        if path:
            return self._follow(root, path)
        self.steps.append(ir.Lookup(self.location, defined := ir.Local("input"), root, ()))
        return defined

    def _follow(
        self, source: ir.Operand, path: Sequence[Term], *, stored: bool = False
    ) -> ir.Operand:
        keys = []
        for step in path:
            if self.is_ground(step):
                keys.append(self.value(step))
            else:
                source, keys = self._scan(self.lookup(source, keys, stored=stored), step), []
        return self.lookup(source, keys, stored=stored)

    def _scan(self, source: ir.Operand, pattern: Term) -> ir.Operand:
        is_wildcard = isinstance(pattern, Var) and written_name(pattern.name) == "_"
        key = None if is_wildcard else ir.Local()
        self.steps.append(ir.Scan(self.location, key, value := ir.Local(), source))
        if key:
            self.match(pattern, key)
        return value

    def _document(self, node: RuleNode, path: Sequence[Term]) -> ir.Operand:
        if node.kind is Kind.FUNCTION:
            return self.fail()
        if node.kind is not Kind.NAMESPACE:
            return self._rule(node, path)
        if not path or not isinstance(path[0], Constant):
            return self._package(node, path)
        if child := node.children.get(to_key(path[0].value)):
            return self._document(child, path[1:])
        above = [Constant(from_key(key), self.location) for key in node.path]
        return self._follow(ir.Root(self.context, "data"), [*above, *path], stored=True)

    def _rule(self, node: RuleNode, path: Sequence[Term]) -> ir.Operand:
        keys = [self.value(key) for key in takewhile(self.is_ground, path[: key_depth(node)])]
        link = ir.RuleLink(node.path, len(keys))
        if keys:
            value = self.invoke(
                ir.Runtime("rule_at_keys"), self.context, ir.Const(node.name), link, *keys
            )
        else:
            value = self.invoke(link, self.context)
        return self._follow(value, path[len(keys) :])

    def _package(self, node: RuleNode, path: Sequence[Term]) -> ir.Operand:
        """A package as a value, or with a computed key, which can name a rule or base data."""
        context = self.context
        stored_path = ir.Const([from_key(key) for key in node.path])
        source = self.invoke(
            ir.Runtime("cursor_into"), context, ir.DocumentLink(node.path), stored_path
        )
        for depth, step in enumerate(path, start=1):
            if self.is_ground(step):
                key = self.value(step)
            else:
                key = ir.Local()
                names = self.run("cursor_keys", source)
                self.steps.append(ir.Scan(self.location, None, key, names))
                self.match(step, key)
            source = self._cursor_step(source, key, path[depth:])
        return self.run("cursor_value", context, source)

    def _cursor_step(self, source: ir.Operand, key: ir.Operand, _rest: Sequence[Term]) -> ir.Local:
        return self.invoke(ir.Runtime("cursor_step"), self.context, source, key)


def _precedence(key: Term) -> tuple[int, int, str]:
    """Where keys of an object literal turn out equal, OPA keeps the one that sorts last as a term.

    So in `{input.key: 1, "role": 2}` the computed key wins, though it is written first.
    """
    if isinstance(key, Constant):
        return (3 if is_collection(key.value) else 0), 0, ""
    if isinstance(key, Var):
        name, _, number = key.name.partition("#")
        return (1, int(number), "") if number.isdigit() else (2, 0, name)
    return 4, 0, ""


def key_depth(node: RuleNode) -> int:
    """How many keys below a partial rule its heads can spell out."""
    if node.kind is Kind.COMPLETE:
        return 0
    if node.kind is Kind.SET:
        return 1
    return max(
        len(below.path) - len(node.path) + len(rule.path)
        for below in node.rule_nodes()
        for rule in below.rules
    )

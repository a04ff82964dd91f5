"""Plans terms: computing a value, matching a pattern against one, and following a ref."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import takewhile

from regate.rego.analysis.terms import component_pairs, local_names, pattern_vars, written_name
from regate.rego.analysis.tree import Kind, RuleNode, RuleTree
from regate.rego.planning.steps import (
    Const,
    DocumentLink,
    Equal,
    Local,
    Lookup,
    Operand,
    Root,
    RuleLink,
    Scan,
)
from regate.rego.planning.writer import StepWriter
from regate.rego.runtime import documents
from regate.rego.runtime.access import has_shape, is_collection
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


class TermPlanner(StepWriter, ABC):
    def __init__(self, tree: RuleTree) -> None:
        super().__init__()
        self.tree = tree
        # The constant keys of object literals that have computed ones too.
        self._written_entries: dict[Operand, dict[object, Operand]] = {}

    @abstractmethod
    def call(self, call: Call) -> Operand: ...

    @abstractmethod
    def comprehension(self, comprehension: Comprehension) -> Operand: ...

    def is_ground(self, term: Term) -> bool:
        if isinstance(term, Constant):
            return True
        return all(name in self.bound for name in local_names(term))

    def value(self, term: Term) -> Operand:
        match term:
            case Constant():
                return Const(term.value)
            case Var(name=name) if name in ROOTS:
                return self._ref(term, ())
            case Var(name=name):
                return self.bound[name] if name in self.bound else self.fail()
            case Ref():
                return self._ref(term.head, term.path)
            case ArrayTerm() | SetTerm():
                kind = list if isinstance(term, ArrayTerm) else frozenset
                return self.build(kind, [self.value(item) for item in term.items])
            case ObjectTerm():
                return self._object(term)
            case Call():
                return self.call(term)
        assert isinstance(term, Comprehension)
        return self.comprehension(term)

    def _object(self, term: ObjectTerm) -> Operand:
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

    def match(self, pattern: Term, value: Operand) -> None:
        if not self._binds(pattern):
            self.steps.append(Equal(self.location, self.value(pattern), value))
        elif isinstance(pattern, Var):
            self.bound[pattern.name] = value
            if isinstance(value, Local) and value.hint == "t":
                value.hint = written_name(pattern.name) or "t"
        elif isinstance(pattern, ArrayTerm):
            self._require_shape(value, list, len(pattern.items))
            for index, item in enumerate(pattern.items):
                self.match(item, self.lookup(value, [Const(index)]))
        elif isinstance(pattern, ObjectTerm):
            self._require_shape(value, dict, len(pattern.entries))
            for key, item in pattern.entries:
                self.match(item, self.lookup(value, [self.value(key)]))

    def _binds(self, pattern: Term) -> bool:
        names = (variable.name for variable in pattern_vars(pattern))
        return any(name not in self.bound and name not in ROOTS for name in names)

    def _require_shape(self, value: Operand, kind: type, length: int) -> None:
        self.holds(self.invoke(has_shape, value, Const(kind), Const(length), partial=False))

    def unify(self, left: Term, right: Term) -> None:
        start = len(self.steps)
        self._unify([(left, right)])
        if isinstance(left, ArrayTerm | ObjectTerm) or isinstance(right, ArrayTerm | ObjectTerm):
            for step in self.steps[start:]:
                if isinstance(step, Equal):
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

    def _ref(self, head: Term, path: Sequence[Term]) -> Operand:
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
        root = Root(self.context, "input")
        if path:
            return self._follow(root, path)
        self.steps.append(Lookup(self.location, defined := Local("input"), root, ()))
        return defined

    def _follow(self, source: Operand, path: Sequence[Term], *, stored: bool = False) -> Operand:
        keys = []
        for step in path:
            if self.is_ground(step):
                keys.append(self.value(step))
            else:
                source, keys = self._scan(self.lookup(source, keys, stored=stored), step), []
        return self.lookup(source, keys, stored=stored)

    def _scan(self, source: Operand, pattern: Term) -> Operand:
        is_wildcard = isinstance(pattern, Var) and written_name(pattern.name) == "_"
        key = None if is_wildcard else Local()
        self.steps.append(Scan(self.location, key, value := Local(), source))
        if key:
            self.match(pattern, key)
        return value

    def _document(self, node: RuleNode, path: Sequence[Term]) -> Operand:
        if node.kind is Kind.FUNCTION:
            return self.fail()
        if node.kind is not Kind.NAMESPACE:
            return self._rule(node, path)
        if not path or not isinstance(path[0], Constant):
            return self._package(node, path)
        if child := node.children.get(to_key(path[0].value)):
            return self._document(child, path[1:])
        above = [Constant(from_key(key), self.location) for key in node.path]
        return self._follow(Root(self.context, "data"), [*above, *path], stored=True)

    def _rule(self, node: RuleNode, path: Sequence[Term]) -> Operand:
        keys = [self.value(key) for key in takewhile(self.is_ground, path[: key_depth(node)])]
        link = RuleLink(node.path, len(keys))
        if keys:
            value = self.invoke(documents.rule_at_keys, self.context, Const(node.name), link, *keys)
        else:
            value = self.invoke(link, self.context)
        return self._follow(value, path[len(keys) :])

    def _package(self, node: RuleNode, path: Sequence[Term]) -> Operand:
        """A package as a value, or with a computed key, which can name a rule or base data."""
        context = self.context
        stored_path = Const([from_key(key) for key in node.path])
        source = self.invoke(documents.cursor_into, context, DocumentLink(node.path), stored_path)
        for step in path:
            if self.is_ground(step):
                key = self.value(step)
            else:
                key = Local()
                names = self.invoke(documents.cursor_keys, source, partial=False)
                self.steps.append(Scan(self.location, None, key, names))
                self.match(step, key)
            source = self.invoke(documents.cursor_step, context, source, key)
        return self.invoke(documents.cursor_value, context, source, partial=False)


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

"""The documents that a query reads, directly or through rules."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import RuleNode, constant_prefix
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import Node, children, walk
from regate.rego.values import Value, from_key, order_key, to_key

Document: TypeAlias = tuple[Value, ...]  # "input" or "data", and then keys as `to_key` makes them


class Dependencies(NamedTuple):
    base: list[list[Value]]  # input, and data that is loaded
    virtual: list[list[Value]]  # rules


class _Path(NamedTuple):
    document: Document
    is_whole: bool  # or else a computed key comes next

    def extended(self, steps: Sequence[nodes.Term]) -> "_Path":
        if not self.is_whole:
            return self
        keys = tuple(map(to_key, constant_prefix(steps)))
        return _Path(self.document + keys, len(keys) == len(steps))


def dependencies(analysis: Analysis, query: nodes.Body) -> Dependencies:
    """A path ends before its first computed key."""
    base: set[Document] = set()
    reached: set[RuleNode] = set()
    pending = _read_by(query)
    while pending:
        document = pending.pop()
        rules = list(_rules_at(analysis.tree.root, document))
        if not rules:
            base.add(document)
        for node in set(rules) - reached:
            reached.add(node)
            pending += [each for rule in node.rules for each in _read_by([rule])]
    return Dependencies(_sorted(base), _sorted(("data", *node.path) for node in reached))


def _sorted(documents: Iterable[Document]) -> list[list[Value]]:
    return sorted((list(map(from_key, each)) for each in documents), key=order_key)


def _rules_at(node: RuleNode, document: Document) -> Iterator[RuleNode]:
    if document[0] != "data":
        return
    for key in document[1:]:
        if node.written:
            yield node
        if key not in node.children:
            return
        node = node.children[key]
    yield from node.rule_nodes()


def _read_by(roots: Sequence[Node]) -> list[Document]:
    """Without those that lie inside another."""
    paths = set(_Reader(roots).paths())
    whole = {path.document for path in paths if path.is_whole}
    return [
        document
        for document, _ in paths
        if not any(document[:length] in whole for length in range(1, len(document)))
    ]


class _Reader:
    """After `user := input.user`, `user.name` reads `input.user.name` and not all of the user."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self._roots = roots
        self._aliases: dict[str, _Path] = {}
        self._definitions: set[Node] = set()
        self._followed: set[str] = set()
        for node in walk(roots):
            match node:
                case nodes.Expr(form=nodes.Unify() as form, negated=False, withs=()):
                    self._define(form, form.left, form.right)
                    self._define(form, form.right, form.left)

    def _define(self, form: nodes.Unify, name: nodes.Term, value: nodes.Term) -> None:
        if (
            type(name) is nodes.Var
            and name.name not in (*nodes.ROOTS, *self._aliases)
            and form not in self._definitions
            and (path := self._path(value))
        ):
            self._aliases[name.name] = path
            self._definitions.add(form)

    def _path(self, term: nodes.Term) -> _Path | None:
        head, steps = (term.head, term.path) if type(term) is nodes.Ref else (term, ())
        if type(head) is not nodes.Var:
            return None
        if head.name in nodes.ROOTS:
            return _Path((head.name,), is_whole=True).extended(steps)
        if head.name not in self._aliases:
            return None
        self._followed.add(head.name)
        return self._aliases[head.name].extended(steps)

    def paths(self) -> Iterator[_Path]:
        pending = list(self._roots)
        while pending:
            node = pending.pop()
            if type(node) is nodes.Unify and node in self._definitions:
                pending += [step for side in children(node) for step in children(side)[1:]]
            elif isinstance(node, nodes.Var | nodes.Ref) and (path := self._path(node)):
                yield path
                pending += children(node)[1:]
            else:
                yield from _function(node)
                pending += children(node)
        # Such a path must still exist, or the body fails.
        yield from (path for name, path in self._aliases.items() if name not in self._followed)


def _function(node: Node) -> Iterator[_Path]:
    if isinstance(node, nodes.Call | nodes.FunctionName):
        name = node.name if isinstance(node, nodes.Call) else node.value
        if name[0] == "data":
            yield _Path(tuple(name), is_whole=True)

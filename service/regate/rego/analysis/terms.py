"""Builds and changes resolved terms, and answers questions about them.

After name resolution a variable is `input`, `data` or a local. A declared local is spelled
`name#n`, a wildcard `_#n` and a temporary `#n`, so that no two variables share a name.
"""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any, TypeAlias

from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import Node, children
from regate.rego.values import make_set, to_key

PRINT = ("internal", "print")
TEMPLATE_STRING = ("internal", "template_string")
COMPREHENSIONS = frozenset({nodes.Comprehension, nodes.Interpolation})
COLLECTIONS = frozenset({nodes.ArrayTerm, nodes.SetTerm, nodes.ObjectTerm})
_CLOSURES = COMPREHENSIONS | {nodes.Every, nodes.NotBody}

Closure: TypeAlias = nodes.Comprehension | nodes.Every | nodes.NotBody
Change: TypeAlias = Callable[[nodes.Term], nodes.Term]


class Names:
    """Makes the unique variable names of one rule or query."""

    def __init__(self) -> None:
        self._numbers = count(1)

    def unique(self, name: str) -> str:
        return f"{name}#{next(self._numbers)}"

    def temporary(self, location: Location) -> nodes.Var:
        return nodes.Var(f"#{next(self._numbers)}", location)


def written_name(name: str) -> str:
    """A variable's name in the source. Empty for a temporary."""
    return name.partition("#")[0]


def is_root(term: nodes.Term, name: str) -> bool:
    head = term.head if isinstance(term, nodes.Ref) else term
    return isinstance(head, nodes.Var) and head.name == name


def is_document(term: Node) -> bool:
    """Whether reading the term can be undefined: a ref, or a bare `input` or `data`."""
    return type(term) is nodes.Ref or (type(term) is nodes.Var and term.name in nodes.ROOTS)


def extend(head: nodes.Term, path: Iterable[nodes.Term], location: Location) -> nodes.Term:
    steps = tuple(path)
    if type(head) is nodes.Ref:
        return nodes.Ref(head.head, head.path + steps, location)
    return nodes.Ref(head, steps, location) if steps else head


def map_parts(term: nodes.Term, change: Change) -> nodes.Term:
    """The term with each direct part changed, or the term itself if none is.

    Constants stay as they are, and a collection of constants becomes a constant.
    """
    if type(term) is nodes.Ref:
        head, path = change(term.head), map_terms(term.path, change)
        if head is term.head and path is term.path:
            return term
        return extend(head, path, term.location)
    if type(term) is nodes.Call:
        args = map_terms(term.args, change)
        return term if args is term.args else nodes.Call(term.name, args, term.location, term.infix)
    if type(term) is nodes.ObjectTerm:
        return _map_entries(term, change)
    if type(term) is nodes.ArrayTerm or type(term) is nodes.SetTerm:
        items = map_terms(term.items, change)
        values = [item.value for item in items if type(item) is nodes.Constant]
        if len(values) < len(items):
            return term if items is term.items else type(term)(items, term.location)
        is_array = type(term) is nodes.ArrayTerm
        return nodes.Constant(values if is_array else make_set(values), term.location)
    return term


def map_terms(terms: tuple[nodes.Term, ...], change: Change) -> tuple[nodes.Term, ...]:
    """The very same tuple if nothing changes. Constants stay as they are."""
    changed = []
    for term in terms:  # before Python 3.12, a comprehension would cost a call
        changed.append(term if type(term) is nodes.Constant else change(term))
    return terms if (result := tuple(changed)) == terms else result


def _map_entries(term: nodes.ObjectTerm, change: Change) -> nodes.Term:
    entries, constants, is_constant = [], {}, True
    for key, value in term.entries:
        if type(key) is not nodes.Constant:
            key = change(key)
        if type(value) is not nodes.Constant:
            value = change(value)
        entries.append((key, value))
        if is_constant and type(key) is nodes.Constant and type(value) is nodes.Constant:
            constants[key.value if type(key.value) is str else to_key(key.value)] = value.value
        else:
            is_constant = False
    if is_constant:
        return nodes.Constant(constants, term.location)
    changed = tuple(entries)
    return term if changed == term.entries else nodes.ObjectTerm(changed, term.location)


def pattern_vars(term: nodes.Term) -> list[nodes.Var]:
    """The variables that matching the term against a value can bind."""
    if type(term) is nodes.Var:
        return [term]
    if type(term) is nodes.ArrayTerm:
        return [variable for item in term.items for variable in pattern_vars(item)]
    if type(term) is nodes.ObjectTerm:
        return [variable for _, value in term.entries for variable in pattern_vars(value)]
    return []


def scan(roots: Iterable[Node]) -> tuple[list[nodes.Var], list[Closure]]:
    """The local variables of one scope, in order, and the closures directly inside it."""
    variables: list[nodes.Var] = []
    closures: list[Closure] = []
    _scan(roots, variables, closures)
    return variables, closures


def _scan(roots: Iterable[Any], variables: list[nodes.Var], closures: list[Closure]) -> None:
    for node in roots:
        kind = type(node)
        if kind is nodes.Var:
            if node.name not in nodes.ROOTS:
                variables.append(node)
        elif kind is nodes.Constant:
            pass
        elif kind is nodes.Unify:
            _scan((node.left, node.right), variables, closures)
        elif kind in _CLOSURES:
            closures.append(node)
            if kind is nodes.Every:
                _scan([node.domain], variables, closures)
        else:
            _scan(children(node), variables, closures)


def local_names(*roots: Node) -> set[str]:
    """The names of the locals outside any closure."""
    return {variable.name for variable in scan(roots)[0]}


def component_pairs(
    left: nodes.Term, right: nodes.Term
) -> list[tuple[nodes.Term, nodes.Term]] | None:
    """Splits `[a, 2] = [1, b]` into `a = 1` and `2 = b`. None unless both have the same shape."""
    if type(left) is nodes.ArrayTerm and type(right) is nodes.ArrayTerm:
        if len(left.items) == len(right.items):
            return list(zip(left.items, right.items, strict=True))
    elif type(left) is nodes.ObjectTerm and type(right) is nodes.ObjectTerm:
        lefts, rights = _by_constant_key(left), _by_constant_key(right)
        if lefts and lefts.keys() == rights.keys():
            return [(value, rights[key]) for key, value in lefts.items()]
    return None


def _by_constant_key(term: nodes.ObjectTerm) -> dict[object, nodes.Term]:
    values = {to_key(k.value): v for k, v in term.entries if isinstance(k, nodes.Constant)}
    return values if len(values) == len(term.entries) else {}

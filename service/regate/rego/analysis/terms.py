"""The terms that analysis adds, and questions about resolved terms.

After name resolution a variable is `input`, `data` or a local. A declared local is spelled
`name#n`, a wildcard `_#n` and a temporary `#n`, so that no two variables share a name.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.tree import Node, children
from regate.rego.values import make_set, to_key

PRINT = ("internal", "print")
TEMPLATE_STRING = ("internal", "template_string")
CLOSURES = (nodes.Comprehension, nodes.Every, nodes.NotBody)


class FunctionName(nodes.Constant):
    """A function on either side of `with`. The value is its name, as in `Call.name`."""


class Interpolation(nodes.Comprehension):
    """The set of values of an operand of `print` or a template string, which may be undefined."""


class Names:
    """Makes the unique variable names of one rule or query."""

    def __init__(self) -> None:
        self._numbers = count(1)

    def unique(self, name: str) -> str:
        return f"{name}#{next(self._numbers)}"

    def temporary(self, location: Location) -> nodes.Var:
        return nodes.Var(self.unique(""), location)


def written_name(name: str) -> str:
    """A variable's name in the source. Empty for a temporary."""
    return name.partition("#")[0]


def is_root(term: nodes.Term, name: str) -> bool:
    head = term.head if isinstance(term, nodes.Ref) else term
    return isinstance(head, nodes.Var) and head.name == name


def is_document(term: Node) -> bool:
    """Whether reading the term can be undefined: a ref, or a bare `input` or `data`."""
    return isinstance(term, nodes.Ref) or (isinstance(term, nodes.Var) and term.name in nodes.ROOTS)


def extend(head: nodes.Term, path: Iterable[nodes.Term], location: Location) -> nodes.Term:
    steps = tuple(path)
    if isinstance(head, nodes.Ref):
        return nodes.Ref(head.head, head.path + steps, location)
    return nodes.Ref(head, steps, location) if steps else head


def map_parts(term: nodes.Term, change: Callable[[nodes.Term], nodes.Term]) -> nodes.Term:
    """The term with each direct part changed. A collection of constants becomes a constant."""
    match term:
        case nodes.Ref():
            return extend(change(term.head), [change(step) for step in term.path], term.location)
        case nodes.Call():
            return nodes.Call(
                term.name, tuple([change(a) for a in term.args]), term.location, term.infix
            )
        case nodes.ArrayTerm() | nodes.SetTerm():
            items = [change(item) for item in term.items]
            values = [item.value for item in items if isinstance(item, nodes.Constant)]
            if len(values) < len(items):
                return type(term)(tuple(items), term.location)
            is_array = isinstance(term, nodes.ArrayTerm)
            return nodes.Constant(values if is_array else make_set(values), term.location)
        case nodes.ObjectTerm():
            entries = [(change(key), change(value)) for key, value in term.entries]
            constants = [
                (to_key(key.value), value.value)
                for key, value in entries
                if isinstance(key, nodes.Constant) and isinstance(value, nodes.Constant)
            ]
            if len(constants) < len(entries):
                return nodes.ObjectTerm(tuple(entries), term.location)
            return nodes.Constant(dict(constants), term.location)
    return term


def pattern_vars(term: nodes.Term) -> Iterator[nodes.Var]:
    """The variables that matching the term against a value can bind."""
    if isinstance(term, nodes.Var):
        yield term
    elif isinstance(term, nodes.ArrayTerm):
        for item in term.items:
            yield from pattern_vars(item)
    elif isinstance(term, nodes.ObjectTerm):
        for _, value in term.entries:
            yield from pattern_vars(value)


def scan(
    roots: Iterable[Node],
) -> tuple[list[nodes.Var], list[nodes.Comprehension | nodes.Every | nodes.NotBody]]:
    """The local variables of one scope, in order, and the closures directly inside it."""
    variables, closures = [], []
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        if type(node) is nodes.Var:
            if node.name not in nodes.ROOTS:
                variables.append(node)
        elif isinstance(node, CLOSURES):
            closures.append(node)
            if isinstance(node, nodes.Every):
                pending.append(node.domain)
        elif type(node) is not nodes.Constant:
            pending += reversed(children(node))
    return variables, closures


def local_names(*roots: Node) -> set[str]:
    """The names of the locals outside any closure."""
    return {variable.name for variable in scan(roots)[0]}


def component_pairs(
    left: nodes.Term, right: nodes.Term
) -> list[tuple[nodes.Term, nodes.Term]] | None:
    """Splits `[a, 2] = [1, b]` into `a = 1` and `2 = b`. None unless both have the same shape."""
    if isinstance(left, nodes.ArrayTerm) and isinstance(right, nodes.ArrayTerm):
        if len(left.items) == len(right.items):
            return list(zip(left.items, right.items, strict=True))
    elif isinstance(left, nodes.ObjectTerm) and isinstance(right, nodes.ObjectTerm):
        lefts, rights = _by_constant_key(left), _by_constant_key(right)
        if lefts and lefts.keys() == rights.keys():
            return [(value, rights[key]) for key, value in lefts.items()]
    return None


def _by_constant_key(term: nodes.ObjectTerm) -> dict[object, nodes.Term]:
    values = {to_key(k.value): v for k, v in term.entries if isinstance(k, nodes.Constant)}
    return values if len(values) == len(term.entries) else {}

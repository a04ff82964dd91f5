"""The terms that analysis adds, and questions about resolved terms.

After name resolution a variable is `input`, `data` or a local. A declared local is spelled
`name#n`, a wildcard `_#n` and a temporary `#n`, so that no two variables share a name.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count

from regate.rego.location import Location
from regate.rego.syntax.nodes import (
    ROOTS,
    ArrayTerm,
    Call,
    Comprehension,
    Constant,
    Every,
    NotBody,
    ObjectTerm,
    Ref,
    SetTerm,
    Term,
    Var,
)
from regate.rego.syntax.tree import Node, children
from regate.rego.values import make_set, to_key

PRINT = ("internal", "print")
TEMPLATE_STRING = ("internal", "template_string")
CLOSURES = (Comprehension, Every, NotBody)


@dataclass(slots=True, eq=False)
class FunctionName(Constant):
    """A function on either side of `with`. The value is its name, as in `Call.name`."""


@dataclass(slots=True, eq=False)
class Interpolation(Comprehension):
    """The set of values of an operand of `print` or a template string, which may be undefined."""


class Names:
    """Makes the unique variable names of one rule or query."""

    def __init__(self) -> None:
        self._numbers = count(1)

    def unique(self, name: str) -> str:
        return f"{name}#{next(self._numbers)}"

    def temporary(self, location: Location) -> Var:
        return Var(self.unique(""), location)


def written_name(name: str) -> str:
    """A variable's name in the source. Empty for a temporary."""
    return name.partition("#")[0]


def is_root(term: Term, name: str) -> bool:
    head = term.head if isinstance(term, Ref) else term
    return isinstance(head, Var) and head.name == name


def is_document(term: Node) -> bool:
    """Whether reading the term can be undefined: a ref, or a bare `input` or `data`."""
    return isinstance(term, Ref) or (isinstance(term, Var) and term.name in ROOTS)


def extend(head: Term, path: Iterable[Term], location: Location) -> Term:
    steps = tuple(path)
    if isinstance(head, Ref):
        return Ref(head.head, head.path + steps, location)
    return Ref(head, steps, location) if steps else head


def map_parts(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term with each direct part changed. A collection of constants becomes a constant."""
    match term:
        case Ref():
            return extend(change(term.head), [change(step) for step in term.path], term.location)
        case Call():
            return Call(term.name, tuple([change(a) for a in term.args]), term.location, term.infix)
        case ArrayTerm() | SetTerm():
            items = [change(item) for item in term.items]
            values = [item.value for item in items if isinstance(item, Constant)]
            if len(values) < len(items):
                return type(term)(tuple(items), term.location)
            is_array = isinstance(term, ArrayTerm)
            return Constant(values if is_array else make_set(values), term.location)
        case ObjectTerm():
            entries = [(change(key), change(value)) for key, value in term.entries]
            constants = [
                (to_key(key.value), value.value)
                for key, value in entries
                if isinstance(key, Constant) and isinstance(value, Constant)
            ]
            if len(constants) < len(entries):
                return ObjectTerm(tuple(entries), term.location)
            return Constant(dict(constants), term.location)
    return term


def pattern_vars(term: Term) -> Iterator[Var]:
    """The variables that matching the term against a value can bind."""
    if isinstance(term, Var):
        yield term
    elif isinstance(term, ArrayTerm):
        for item in term.items:
            yield from pattern_vars(item)
    elif isinstance(term, ObjectTerm):
        for _, value in term.entries:
            yield from pattern_vars(value)


def scan(roots: Iterable[Node]) -> tuple[list[Var], list[Comprehension | Every | NotBody]]:
    """The local variables of one scope, in order, and the closures directly inside it."""
    variables, closures = [], []
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        if type(node) is Var:
            if node.name not in ROOTS:
                variables.append(node)
        elif isinstance(node, CLOSURES):
            closures.append(node)
            if isinstance(node, Every):
                pending.append(node.domain)
        elif type(node) is not Constant:
            pending += reversed(children(node))
    return variables, closures


def local_names(*roots: Node) -> set[str]:
    """The names of the locals outside any closure."""
    return {variable.name for variable in scan(roots)[0]}


def component_pairs(left: Term, right: Term) -> list[tuple[Term, Term]] | None:
    """Splits `[a, 2] = [1, b]` into `a = 1` and `2 = b`. None unless both have the same shape."""
    if isinstance(left, ArrayTerm) and isinstance(right, ArrayTerm):
        if len(left.items) == len(right.items):
            return list(zip(left.items, right.items, strict=True))
    elif isinstance(left, ObjectTerm) and isinstance(right, ObjectTerm):
        lefts, rights = _by_constant_key(left), _by_constant_key(right)
        if lefts and lefts.keys() == rights.keys():
            return [(value, rights[key]) for key, value in lefts.items()]
    return None


def _by_constant_key(term: ObjectTerm) -> dict[object, Term]:
    values = {to_key(k.value): v for k, v in term.entries if isinstance(k, Constant)}
    return values if len(values) == len(term.entries) else {}

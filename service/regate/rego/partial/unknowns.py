"""Which documents are unknown, and the input and data that have a hole for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from regate.rego.analysis.tree import Path, constant_prefix
from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.location import NOWHERE
from regate.rego.partial.formulas import disjunction
from regate.rego.partial.residual import DATA, INPUT, TRUE, Ref, Variable
from regate.rego.partial.values import Partial, Patched, extended, presence
from regate.rego.syntax import nodes, parse_query
from regate.rego.values import UNDEFINED, Value

ROOTS = {"input": INPUT, "data": DATA}


def document_path(text: str, role: str) -> Path:
    """The root and the names of a ref. It ends before a step that is anything but a name."""
    try:
        body = parse_query(text)
    except RegoError:
        body = ()
    form = body[0].form if len(body) == 1 and not (body[0].negated or body[0].withs) else None
    head, steps = (form.head, form.path) if type(form) is nodes.Ref else (form, ())
    if type(head) is not nodes.Var or head.name not in ROOTS:
        message = f"{role} must be a ref into input or data, and {text[:100]!r} is not"
        raise RegoError(PARSE_ERROR, message, hint="write it like `input.docs` or `data.users`")
    return head.name, *takewhile(lambda key: type(key) is str, constant_prefix(steps))


def overlaps(path: Path, others: Iterable[Path]) -> bool:
    """Whether one of the others is at, above or below the path."""
    return any(path[: len(other)] == other[: len(path)] for other in others)


@dataclass(slots=True)
class Holes:
    """The unknowns at and below one document."""

    term: Variable | Ref
    is_whole: bool = False
    below: dict[str, "Holes"] = field(default_factory=dict)

    @classmethod
    def of(cls, root: str, unknowns: Sequence[Path]) -> "Holes":
        top = cls(ROOTS[root])
        for names in [path[1:] for path in unknowns if path[0] == root]:
            holes = top
            for name in names:
                holes = holes.below.setdefault(name, cls(extended(holes.term, [name], NOWHERE)))
            holes.is_whole = True
        return top

    def cut_into(self, known: Value) -> Partial:
        """The slot of the document. What is known of an unknown is ignored."""
        if not (self.is_whole or self.below):
            return known
        if self.is_whole or not (known is UNDEFINED or type(known) is dict):
            return self.term
        base = {} if known is UNDEFINED else known
        slots = {
            name: each.cut_into(base.get(name, UNDEFINED)) for name, each in self.below.items()
        }
        if known is not UNDEFINED:
            return Patched(base, slots, TRUE)
        return Patched(base, slots, disjunction(presence(s, NOWHERE) for s in slots.values()))

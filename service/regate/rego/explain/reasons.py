"""The parts of an explanation. They hold only text, and none of the policy or its data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

NoteKind: TypeAlias = Literal["missing", "empty", "types", "difference", "error", "token", "item"]


class Note(NamedTuple):
    """A finding about an expression. A `suspect` one is seldom what the author meant."""

    kind: NoteKind
    text: str
    suspect: bool = False


@dataclass(slots=True, eq=False)
class Reason:
    """A definition that held, one of its expressions, or the expression where one failed."""

    file: str
    row: int
    held: bool
    rule: str = ""  # as it is called, with a function's arguments
    expression: str = ""
    detail: str = ""  # what a definition gave, or how far it came
    values: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    reasons: list["Reason"] = field(default_factory=list)
    nearness: float = 0  # of a miss, from 0 to 1
    decisive: bool = False  # the reason above it came out as it did because of this one
    minor: bool = False  # it assigns, and tests nothing

    @property
    def place(self) -> str:
        return f"{self.file}:{self.row}"

    @property
    def statement(self) -> str:
        if self.held:
            return self.expression or f"{self.rule} {self.detail}"
        failure = f"{self.rule} fails at" if self.rule else "fails at"
        return f"{failure} {self.expression}" + (f"  ({self.detail})" if self.detail else "")

    @property
    def stated_values(self) -> str:
        return "; ".join(f"{term} is {value}" for term, value in self.values.items())

    def as_json(self) -> dict[str, Any]:
        optional = {
            "rule": self.rule,
            "expression": self.expression,
            "detail": self.detail,
            "values": self.values,
            "notes": [{"kind": note.kind, "text": note.text} for note in self.notes],
            "reasons": [reason.as_json() for reason in self.reasons],
        }
        present = {name: value for name, value in optional.items() if value}
        return {"file": self.file, "row": self.row, "held": self.held, **present}


class Cause(NamedTuple):
    """What to read first. `chain` leads from a top reason down to it."""

    text: str
    chain: tuple[Reason, ...]
    suspect: bool


def chains(
    reasons: Iterable[Reason], above: tuple[Reason, ...] = ()
) -> Iterator[tuple[Reason, ...]]:
    """Each reason after those above it, in the order of reading."""
    for reason in reasons:
        yield (chain := (*above, reason))
        yield from chains(reason.reasons, chain)


def causes_in(reasons: list[Reason]) -> list[Cause]:
    """The first suspect findings. Failing those, where the nearest miss ends."""
    suspects: dict[str, Cause] = {}
    for chain in chains(reasons):
        for note in chain[-1].notes:
            if note.suspect:
                suspects.setdefault(note.text, Cause(note.text, chain, True))
    if suspects:
        return list(suspects.values())[:2]
    chain = ()
    while reason := next((each for each in reasons if each.decisive), None):
        chain, reasons = (*chain, reason), reason.reasons
        if reason.held and reason.rule:
            break
    return [Cause(_finding(chain[-1]), chain, False)] if chain else []


def _finding(reason: Reason) -> str:
    if reason.rule and (reason.held or not (reason.values or reason.notes)):
        return reason.statement
    if reason.notes and reason.notes[0].kind in ("missing", "empty"):
        return reason.notes[0].text
    facts = "; ".join(filter(None, [reason.stated_values, *(note.text for note in reason.notes)]))
    verb = "holds" if reason.held else "fails"
    return f"{reason.expression} {verb}" + (f": {facts}" if facts else "")

"""An `Explanation` and its parts, for a terminal or as JSON. The parts hold only text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from textwrap import wrap
from typing import Any, Literal, NamedTuple, TypeAlias

from regate.rego.printable import printable_line
from regate.rego.values import UNDEFINED

NoteKind: TypeAlias = Literal[
    "missing", "empty", "types", "difference", "error", "token", "item", "masked"
]
_FORMAT_VERSION = 1
_ROWS, _COLUMNS = 23, 100
_DEEPEST_INDENT = 10
_LEADING_REASONS = 3
_ASIDE = 1.5  # when rows are short, an assignment ranks as if it were this many levels deeper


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
    has_else: bool = False  # a later branch of its definition failed too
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
    """For each reason, in reading order, the path to it from a top-level reason."""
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


@dataclass(frozen=True, eq=False)
class Explanation:
    """`result` is what `Policy.evaluate` returns. The rest reveals policy, data and input."""

    result: Any
    summary: str
    reasons: list[Reason] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # findings that belong to no reason

    def __str__(self) -> str:
        return self.text()

    def text(self, *, full: bool = False, summary: bool = True) -> str:
        """At most 23 rows of 100 columns, unless `full`."""
        causes = causes_in(self.reasons)
        lines = _rows(self.summary) if summary else []
        for cause in causes:
            if cause.chain[-1] is not self.reasons[0]:  # which is the next line anyway
                label = "Likely cause" if cause.suspect else "Cause"
                lines += _rows(f"{label}: {cause.text} ({cause.chain[-1].place})")
        for remark in self.remarks if full else self.remarks[:2]:
            lines += _rows(remark)
        if lines and self.reasons:
            lines.append("")
        blocks = {chain: _block(chain) for chain in chains(self.reasons)}
        shown = set(blocks) if full else _fitting(blocks, causes, _ROWS - len(lines))
        lines += [line for chain, block in blocks.items() if chain in shown for line in block]
        if hidden := len(blocks) - len(shown):
            lines.append(f"... and {hidden} more, in the full explanation")
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        """All that `text(full=True)` says. It has no `result` if the decision is undefined."""
        causes = [
            {"text": text, "file": chain[-1].file, "row": chain[-1].row, "suspect": suspect}
            for text, chain, suspect in causes_in(self.reasons)
        ]
        return {
            "version": _FORMAT_VERSION,
            **({} if self.result is UNDEFINED else {"result": self.result}),
            "summary": self.summary,
            "causes": causes,
            "remarks": list(self.remarks),
            "reasons": [reason.as_json() for reason in self.reasons],
        }


_Chain = tuple[Reason, ...]


def _block(chain: _Chain) -> list[str]:
    reason, margin = chain[-1], 2 * min(len(chain) - 1, _DEEPEST_INDENT)
    facts = filter(None, [reason.stated_values, *(note.text for note in reason.notes)])
    place = reason.place if reason.rule or len(chain) == 1 else f"line {reason.row}"
    lines = _rows(f"{place}: {reason.statement}" if reason.row else reason.statement, margin)
    return lines + [line for fact in facts for line in _rows(fact, margin + 4)]


def _rows(text: str, margin: int = 0) -> list[str]:
    """Neither a policy nor an input can steer the terminal."""
    return wrap(
        printable_line(text),
        _COLUMNS,
        initial_indent=" " * margin,
        subsequent_indent=" " * (margin + 6),
        break_on_hyphens=False,
        max_lines=3,
        placeholder=" ...",
    )


def _fitting(blocks: dict[_Chain, list[str]], causes: list[Cause], rows: int) -> set[_Chain]:
    if sum(map(len, blocks.values())) <= rows:
        return set(blocks)
    shown = set[_Chain]()
    for chain in _by_importance(list(blocks), causes):
        has_parent = len(chain) == 1 or chain[:-1] in shown
        if chain not in shown and has_parent and len(blocks[chain]) < rows:
            shown.add(chain)
            rows -= len(blocks[chain])
    return shown


def _by_importance(everything: list[_Chain], causes: list[Cause]) -> Iterator[_Chain]:
    by_depth = sorted(everything, key=lambda chain: sum(1 + _ASIDE * each.minor for each in chain))
    yield from [chain for chain in by_depth if len(chain) == 1][:_LEADING_REASONS]
    for cause in causes:
        yield from (cause.chain[: depth + 1] for depth in range(len(cause.chain)))
    yield from by_depth

"""How `regate audit --candidate` reports what would change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regate.admission.offline.reports import (
    json_object,
    json_record,
    sarif_log,
    sarif_result,
    title,
)
from regate.admission.offline.reviewing import Finding
from regate.cli.cases import Case, Status
from regate.cli.findings import fails, finding_line, show_as_cases
from regate.cli.output import show
from regate.cli.reporting import counted, printable, show_json
from regate.rego.errors import RegoError
from regate.rego.values import Object
from regate.replay.audits import ObjectChange
from regate.replay.directions import TITLES, Direction

_FORMAT_VERSION = 1
_UNRELIABLE = "unreliable"
_TITLES = dict[Direction | None, str](TITLES.items()) | {None: _UNRELIABLE}
_BASELINE_STATES = {"-": "absent", "+": "new", "?": "unchanged"}
_MARGIN = 12


@dataclass(frozen=True, slots=True)
class ChangeReport:
    changes: Sequence[ObjectChange]
    count: int  # of the objects that either policy judged
    fail_on: str
    errors: Sequence[RegoError]  # of the parts that could not run

    def show(self, output: str) -> None:
        if output == "pretty":
            for change in self.changes:
                show(printable(f"{_TITLES[change.direction].upper()}  {title(change.subject)}"))
                for line in _lines(change):
                    show(printable(f"  {line}", indent=_MARGIN))
                show("")
            show(self._totals())
        elif output == "json":
            show_json(self._as_json())
        elif output == "sarif":
            show_json(sarif_log((r for each in self.changes for r in _results(each)), self.errors))
        else:
            show_as_cases(map(self._case, self.changes), self.errors, output, self._totals())

    def exit_status(self) -> int:
        return 2 if self.errors else int(any(map(self._fails, self.changes)))

    def _fails(self, change: ObjectChange) -> bool:
        return any(fails(finding, self.fail_on) for _, finding in _signed(change))

    def _counts(self) -> dict[Direction | None, int]:
        counts = Counter(change.direction for change in self.changes)
        return {direction: counts[direction] for direction in _TITLES}

    def _totals(self) -> str:
        totals = [f"{count} {_TITLES[each]}" for each, count in self._counts().items() if count]
        return f"{counted(self.count, 'object')} audited: {', '.join(totals) or 'no changes'}"

    def _as_json(self) -> Object:
        counts = {"objects": self.count, "unchanged": self.count - len(self.changes)}
        return {
            "version": _FORMAT_VERSION,
            "counts": counts | {_name(each): count for each, count in self._counts().items()},
            "changes": [_record(change) for change in self.changes],
        }

    def _case(self, change: ObjectChange) -> Case:
        status: Status = "skip"
        if self._fails(change):
            status = "error" if change.direction in (Direction.FAILING, None) else "fail"
        heading = _TITLES[change.direction]
        name = f"{title(change.subject)}: {heading}"
        return Case(heading, name, status, "\n".join(_lines(change)))


def _name(direction: Direction | None) -> str:
    return direction.value if direction else _UNRELIABLE


def _signed(change: ObjectChange) -> Iterator[tuple[str, Finding]]:
    for sign, findings in (("-", change.removed), ("+", change.added), ("?", change.unchecked)):
        yield from ((sign, each) for each in findings)


def _lines(change: ObjectChange) -> Iterator[str]:
    return (f"{sign} {finding_line(finding)}" for sign, finding in _signed(change))


def _record(change: ObjectChange) -> Object:
    parts = {"removed": change.removed, "added": change.added, "unchecked": change.unchecked}
    return {
        "direction": _name(change.direction),
        "object": json_object(change.subject),
        **{key: [json_record(change.subject, f) for f in part] for key, part in parts.items()},
    }


def _results(change: ObjectChange) -> Iterator[Object]:
    for sign, finding in _signed(change):
        result = sarif_result(change.subject, finding)
        gone = "no longer found: " if sign == "-" else ""
        yield result | {
            "message": {"text": f"{_TITLES[change.direction]}: {gone}{result['message']['text']}"},
            "baselineState": _BASELINE_STATES[sign],
            "properties": {"direction": _name(change.direction)},
        }

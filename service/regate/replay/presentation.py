"""A report as text, and as JSON. The gravest direction comes first, then the largest group."""

from collections.abc import Iterator, Mapping
from textwrap import indent
from typing import Any, TypeVar

from regate.admission.review.kinds import ADMISSION_PATHS
from regate.rego.explain.explanation import Explanation
from regate.rego.printable import printable_line
from regate.rego.values import UNDEFINED
from regate.rego.values.json_text import json_text
from regate.replay.directions import TITLES, Direction
from regate.replay.outcomes import Failure
from regate.replay.replayer import Replayer, path_of
from regate.replay.report import Group, Report

Name = TypeVar("Name")

_FORMAT_VERSION = 1
_LONGEST_VALUE = 240


def as_text(report: Report, replayer: Replayer) -> str:
    return "\n".join(_lines(report, replayer))


def as_json(report: Report, replayer: Replayer) -> dict[str, Any]:
    return {
        "version": _FORMAT_VERSION,
        "counts": {
            "decisions": report.decisions,
            "unchanged": report.unchanged,
            **{direction.value: report.changed(direction) for direction in Direction},
            "unreliable": report.unreliable_count,
            "unreadable": report.unreadable,
        },
        "changes": [
            {"direction": direction.value, "path": path, **_group_json(group, replayer)}
            for direction, groups in report.changes.items()
            for path, group in _largest_first(groups)
        ],
        "unreliable": [
            {"path": path, "reason": reason, **_group_json(group, replayer)}
            for (path, reason), group in _largest_first(report.unreliable)
        ],
        "unreadable": [place._asdict() | {"reason": text} for place, text in report.damage],
    }


def _largest_first(groups: Mapping[Name, Group]) -> list[tuple[Name, Group]]:
    return sorted(groups.items(), key=lambda item: -item[1].count)


def _explanation(group: Group, replayer: Replayer) -> Explanation | None:
    return replayer.explain(group.record, path_of(group.record))


def _group_json(group: Group, replayer: Replayer) -> dict[str, Any]:
    fields = group.record.fields
    example = group.place._asdict() | {"decision_id": fields["decision_id"]}
    if change := group.change:
        example |= {"input": fields["input"]} if "input" in fields else {}
        example |= {"before": _outcome_json(change.before), "after": _outcome_json(change.after)}
        if explanation := _explanation(group, replayer):
            example["explanation"] = explanation.as_json()
    return {"count": group.count, "example": example}


def _outcome_json(outcome: Any) -> dict[str, Any]:
    if type(outcome) is Failure:
        return {"error": outcome.message}
    return {} if outcome is UNDEFINED else {"result": outcome}


def _lines(report: Report, replayer: Replayer) -> Iterator[str]:
    for direction, groups in report.changes.items():
        for path, group in _largest_first(groups):
            yield f"{TITLES[direction].upper()}  {one_line(path or 'data')}: {group.count:,}"
            yield from _example_lines(group, replayer)
            yield ""
    for (path, reason), group in _largest_first(report.unreliable):
        yield f"UNRELIABLE  {one_line(path or 'data')}: {group.count:,}"
        yield from (f"  {one_line(reason)}", f"  first at {one_line(str(group.place))}", "")
    if report.unreadable:
        yield f"UNREADABLE: {report.unreadable:,}"
        yield from (f"  {one_line(f'{place}: {text}')}" for place, text in report.damage)
        if unlisted := report.unreadable - len(report.damage):
            yield f"  ... and {unlisted:,} more"
        yield ""
    yield _summary(report)


def _example_lines(group: Group, replayer: Replayer) -> Iterator[str]:
    assert group.change
    fields, is_review = group.record.fields, path_of(group.record) in ADMISSION_PATHS
    yield "  first at " + one_line(
        f"{group.place}, decision {fields['decision_id'] or 'without ID'}"
    )
    yield f"  input:  {outcome_text(fields.get('input', UNDEFINED))}"
    for label, outcome in (("before:", group.change.before), ("after: ", group.change.after)):
        if is_review and type(outcome) is dict:
            outcome = outcome.get("response") or outcome.get("status") or outcome
        yield f"  {label} {outcome_text(outcome)}"
    if explanation := _explanation(group, replayer):
        yield indent(explanation.text(summary=False).strip("\n") or explanation.summary, "    ")


def outcome_text(outcome: Any) -> str:
    if type(outcome) is Failure:
        return one_line(f"an error: {outcome.message}")
    return "undefined" if outcome is UNDEFINED else one_line(json_text(outcome))


def one_line(text: str, width: int = _LONGEST_VALUE) -> str:
    """Text from a log can neither steer the terminal nor fake a line."""
    return printable_line(text if len(text) <= width else f"{text[:width]}...")


def _summary(report: Report) -> str:
    counts = {TITLES[direction]: report.changed(direction) for direction in Direction}
    counts |= {"unreliable": report.unreliable_count, "unchanged": report.unchanged}
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    damage = f"; {report.unreadable:,} unreadable" if report.unreadable else ""
    return f"{report.decisions:,} decision{'s' * (report.decisions != 1)}: {parts}{damage}"

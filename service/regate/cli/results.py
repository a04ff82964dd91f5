"""The output formats of `regate eval`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from regate.cli.output import Record, errors_json, indented_json, show, show_errors
from regate.cli.tables import table
from regate.rego.errors import RegoError
from regate.rego.query import Solution
from regate.rego.values import Value
from regate.rego.values.json_text import json_text

if TYPE_CHECKING:
    from regate.cli.measurements import Measurements


def show_results(
    form: str,
    solutions: Sequence[Solution],
    errors: Sequence[RegoError],
    measured: "Measurements | None" = None,
) -> None:
    if form in ("json", "discard"):
        report = Record()
        if errors:
            report["errors"] = errors_json(errors)
        if solutions:
            report["result"] = "discarded" if form == "discard" else list(map(_record, solutions))
        report.update(measured.as_json() if measured else {})
        show(indented_json(report))
    elif errors:
        show_errors(errors)
    elif measured and form == "pretty":
        show("\n".join([*measured.lines_before(), *_pretty(solutions), *measured.lines_after()]))
    elif lines := list(_TEXT_FORMATS[form](solutions)):
        show("\n".join(lines))


def _record(solution: Solution) -> Record:
    record = Record(
        expressions=[
            Record(value=value, text=place.text, location=Record(row=place.row, col=place.col))
            for place, value in solution.expressions
        ]
    )
    if solution.bindings:
        record["bindings"] = solution.bindings
    return record


def _values_of(solution: Solution) -> list[Value]:
    return [value for _, value in solution.expressions]


def _values(solutions: Sequence[Solution]) -> Iterator[str]:
    return (indented_json(_values_of(solution)) for solution in solutions)


def _bindings(solutions: Sequence[Solution]) -> Iterator[str]:
    return (indented_json(solution.bindings) for solution in solutions)


def _raw(solutions: Sequence[Solution]) -> Iterator[str]:
    for values in map(_values_of, solutions):
        yield " ".join(value if type(value) is str else json_text(value) for value in values)


def _pretty(solutions: Sequence[Solution]) -> Iterator[str]:
    if not solutions:
        yield "undefined"
        return
    names, values = sorted(solutions[0].bindings), _values_of(solutions[0])
    only_tests = all(type(value) is bool for value in values)
    if len(solutions) == 1 and not names and (len(values) == 1 or only_tests):
        yield indented_json(values[0])
        return
    # Beside variables, an expression that only tests or assigns earns no column.
    kept = [index for index, value in enumerate(values) if not names or type(value) is not bool]
    yield from table(
        [*names, *(solutions[0].expressions[index][0].text for index in kept)],
        [
            [json_text(solution.bindings[name]) for name in names]
            + [json_text(solution.expressions[index][1]) for index in kept]
            for solution in solutions
        ],
    )


_TEXT_FORMATS = {"values": _values, "bindings": _bindings, "pretty": _pretty, "raw": _raw}
FORMATS = ("json", *_TEXT_FORMATS, "discard")

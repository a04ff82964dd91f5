"""Test results in the forms that `opa test` prints."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

from regate.authoring.results import Case, Result, Verdict
from regate.rego.values import UNDEFINED, string_bytes

_RULE = "-" * 80
_INDENT = "  "


def pretty_report(
    results: Sequence[Result], *, verbose: bool, go_names: bool = False
) -> Iterator[str]:
    """Without `verbose`, a test that passes is only counted."""
    shown = [r for r in results if verbose or r.benchmark or r.verdict is not Verdict.PASS]
    for result in shown:
        if result.benchmark:
            yield result.benchmark.line(result.test.path, as_go=go_names)
        else:
            yield from _result_lines(result, verbose)
    if shown:
        yield _RULE
    if traced := [result for result in results if result.trace and result.verdict is Verdict.FAIL]:
        yield from ("FAILURES", _RULE, *map(_trace_text, traced), _RULE)
    yield from pretty_totals(results)


def _trace_text(result: Result) -> str:
    from regate.rego.tracing.event_formats import events_text

    test, lines = result.test, indent("\n".join(events_text(result.trace)), _INDENT)
    return f"{test.package_name}.{test.name}: FAIL ({_duration(result.nanoseconds)})\n\n{lines}\n"


def pretty_totals(results: Sequence[Result]) -> Iterator[str]:
    counts = Counter(verdict for result in results for verdict in result.counted())
    for verdict in Verdict:
        if counts[verdict]:
            yield f"{verdict.value}: {counts[verdict]}/{counts.total()}"


def _result_lines(result: Result, verbose: bool) -> Iterator[str]:
    test, place = result.test, result.test.location
    took = "" if test.is_todo else f" ({_duration(result.nanoseconds)})"
    yield f"{place.file}:{place.row}:"
    yield f"{test.package_name}.{test.name}: {result.verdict.value}{took}"
    yield from _case_lines(result.outcome, _INDENT, verbose)
    if result.printed:
        yield "\n" + indent("\n".join(result.printed), _INDENT) + "\n"
    if result.error:
        yield indent(str(result.error), _INDENT)


def _case_lines(group: Case, margin: str, verbose: bool) -> Iterator[str]:
    if why := group.explanation:
        # A value is news only if it is that of a whole test, and is defined.
        yield indent(why.text(summary=margin == _INDENT and why.result is not UNDEFINED), margin)
    for name, case in sorted(group.cases.items()):
        if verbose or case.verdict is Verdict.FAIL:
            yield f"{margin}{name}: {case.verdict.value}"
            yield from _case_lines(case, margin + _INDENT, verbose)


def _duration(nanoseconds: int) -> str:
    for unit, size in (("s", 10**9), ("ms", 10**6)):
        if nanoseconds >= size:
            return f"{nanoseconds / size:.3f}{unit}"
    return f"{nanoseconds / 1000:.3f}µs"


def json_report(results: Sequence[Result]) -> list[dict[str, Any]]:
    return [_result_json(result) for result in results]


def _result_json(result: Result) -> dict[str, Any]:
    test, place = result.test, result.test.location
    output = string_bytes("".join(f"{line}\n" for line in result.printed))
    fields = {
        "location": place.as_json(),
        "package": test.package_name,
        "name": test.name,
        "fail": result.verdict is Verdict.FAIL,
        "error": result.error and result.error.as_json(),
        "skip": test.is_todo,
        "duration": result.nanoseconds,
        "trace": result.trace and _trace_json(result),
        "output": b64encode(output).decode(),
        "benchmark_result": result.benchmark and result.benchmark.as_json(),
        **_details_json(result.outcome),
    }
    return {name: value for name, value in fields.items() if value or name == "duration"}


def _trace_json(result: Result) -> list[dict[str, Any]]:
    from regate.rego.tracing.event_formats import command_events_json

    return command_events_json(result.trace)


def _details_json(group: Case) -> dict[str, Any]:
    return {
        "sub_results": {name: _case_json(name, c) for name, c in sorted(group.cases.items())},
        "explanation": group.explanation and group.explanation.as_json(),
    }


def _case_json(name: str, case: Case) -> dict[str, Any]:
    fields = {"name": name, "fail": case.verdict is Verdict.FAIL, **_details_json(case)}
    return {field: value for field, value in fields.items() if value}

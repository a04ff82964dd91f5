"""Running the cases of the Rego corpora. Each function returns what went wrong, or None."""

import json

from regate import UNDEFINED, Policy, RegoError
from tests.support.corpora import comparable


def conformance_fault(case, ask=Policy.query, **options):
    modules = {f"test-{index}.rego": text for index, text in enumerate(case.get("modules", []))}
    wants_error = "want_error_code" in case or "want_error" in case
    try:
        policy = Policy.compile(modules, data=case.get("data"), rego_version=1, **options)
        strict = case.get("strict_error", False)
        solutions = ask(policy, case["query"], _input_of(case), strict_builtin_errors=strict)
    except RegoError as error:
        expected = wants_error and error.code == case.get("want_error_code", error.code)
        return None if expected else f"raised {error}"
    if wants_error:
        return f"gave {solutions}, not {case.get('want_error_code')}"
    got, want = (_solution_set(each, case) for each in (solutions, case["want_result"]))
    return None if got == want else f"gave {solutions}, not {case['want_result']}"


def group_faults(group, **options):
    """The name of each case of a Gatekeeper or edge-case group, with its fault or None."""
    try:
        policy = Policy.compile(
            group["modules"], data=group["data"], rego_version=group["rego_version"], **options
        )
    except RegoError as error:
        return [(case["name"], f"raised {error}") for case in group["cases"]]
    return [(case["name"], _decision_fault(policy, case)) for case in group["cases"]]


def _decision_fault(policy, case):
    want = case.get("want", UNDEFINED)
    try:
        got = policy.evaluate(case["query"], case.get("input", UNDEFINED))
    except RegoError as error:
        return f"raised {error}"
    return None if comparable(got) == comparable(want) else f"gave {got!r}, not {want!r}"


def _input_of(case):
    if "input_term" in case:
        (solution,) = Policy.compile({}).solve(f"term := {case['input_term']}")
        return solution.bindings["term"]
    return case.get("input", UNDEFINED)


def _solution_set(solutions, case):
    def bound(value):
        is_unordered = case.get("sort_bindings") and isinstance(value, list)
        return sorted(map(_text, value)) if is_unordered else _text(value)

    return {
        _text(
            {
                name: bound(value)
                for name, value in bindings.items()
                if not name.startswith("__local")
            }
        )
        for bindings in solutions
    }


def _text(value):
    """Equal for values that are equal in Rego."""
    respelled = json.loads(json.dumps(value), parse_float=_by_value)
    return json.dumps(respelled, sort_keys=True)


def _by_value(text):
    number = float(text)
    return int(number) if number.is_integer() else number

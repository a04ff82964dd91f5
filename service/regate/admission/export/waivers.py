"""Exceptions in an exported policy, which decide as `PolicyException.matches` does."""

from collections.abc import Iterator, Sequence

from regate.admission.export.cel import (
    ANY_OBJECT,
    HOME,
    IS_NAMESPACE,
    globs,
    is_of,
    literal,
    strings,
)
from regate.admission.model.exceptions import PolicyException
from regate.admission.model.matching import Match
from regate.admission.model.selectors import Selector
from regate.kube.objects import SUBRESOURCE_KINDS

VARIABLE = "regateWaiver"

_METADATA = f"dyn({ANY_OBJECT}).?metadata"
_LABELS = f"{_METADATA}.?labels.orValue({{}})"
_NAMESPACE = f"dyn({IS_NAMESPACE} ? dyn({ANY_OBJECT}) : dyn(namespaceObject))"
_STAND_INS = strings(map("/".join, SUBRESOURCE_KINDS))
_SHOWS_LABELS = f"!(request.kind.group + '/' + request.kind.kind in {_STAND_INS})"


def waiver(exceptions: Sequence[PolicyException]) -> str:
    """CEL that names the first of them that matches, with its reason, or else gives no text."""
    choices = (
        f"{' && '.join(f'({test})' for test in _tests(each.match)) or 'true'}"
        f" ? {literal(f'waived by the exception {each.name}: {each.reason}')} :\n"
        for each in exceptions
    )
    return f"{''.join(choices)}''"


def _tests(match: Match) -> Iterator[str]:
    if match.source == "Generated":
        yield "false"
    if match.kinds:
        yield " || ".join(map(is_of, match.kinds))
    if match.operations and "*" not in match.operations:
        yield f"request.operation in {strings(match.operations)}"
    if match.scope in ("Cluster", "Namespaced"):
        is_inside = f"!({IS_NAMESPACE}) && request.?namespace.orValue('') != ''"
        yield is_inside if match.scope == "Namespaced" else f"!({is_inside})"
    if match.name:
        yield f"[{_METADATA}.?name.orValue('')].all(n, {globs('n', [match.name])})"
    if match.namespaces:
        yield f"[{HOME}].all(n, n != '' && ({globs('n', match.namespaces)}))"
    if match.excluded_namespaces:
        yield f"[{HOME}].all(n, n == '' || !({globs('n', match.excluded_namespaces)}))"
    if match.label_selector:
        yield _SHOWS_LABELS
        yield _selects(match.label_selector, _LABELS)
    if match.namespace_selector:
        labels = f"{_NAMESPACE}.?metadata.?labels.orValue({{}})"
        yield f"({HOME}) != '' && {_selects(match.namespace_selector, labels)}"


def _selects(selector: Selector, labels: str) -> str:
    tests = [_has(key, [value]) for key, value in selector.match_labels.items()]
    for each in selector.match_expressions:
        test = _has(each.key, each.values)
        tests.append(test if each.operator in ("In", "Exists") else f"!({test})")
    return f"[dyn({labels})].all(labels, {' && '.join(tests)})"


def _has(key: str, values: Sequence[str]) -> str:
    is_there = f"{literal(key)} in labels"
    return f"{is_there} && labels[{literal(key)}] in {strings(values)}" if values else is_there

"""Exceptions in an exported policy, which decide as `PolicyException.matches` does."""

from collections.abc import Iterator, Sequence

from regate.admission.export.cel import (
    ANY_OBJECT,
    HOME,
    IS_NAMESPACE,
    globs,
    is_of,
    literal,
    outside_namespaces,
    selects,
    strings,
)
from regate.admission.model.exceptions import PolicyException
from regate.admission.model.matching import Match
from regate.kube.objects import SUBRESOURCE_KINDS

VARIABLE = "regateWaiver"

_OBJECT = f"dyn({ANY_OBJECT})"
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
        yield f"[{_OBJECT}.?metadata.?name.orValue('')].all(n, {globs('n', [match.name])})"
    if match.namespaces:
        yield f"[{HOME}].all(n, n != '' && ({globs('n', match.namespaces)}))"
    if match.excluded_namespaces:
        yield outside_namespaces(match.excluded_namespaces)
    if match.label_selector:
        yield _SHOWS_LABELS
        yield selects(match.label_selector, _OBJECT)
    if match.namespace_selector:
        yield f"({HOME}) != '' && {selects(match.namespace_selector, _NAMESPACE)}"

"""An `Exception` waives named constraints for some objects.

Its `match` has a constraint's fields. But where a constraint in doubt matches, so as to deny, an
exception does not.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Annotated

import msgspec

from regate.admission.model.constraints import Constraint, refuse_impossible_kinds
from regate.admission.model.fields import Fields, NonEmpty, read_spec
from regate.admission.model.matching import Match, Test
from regate.admission.model.requests import Request
from regate.admission.model.verdicts import Violation
from regate.bundles.resources import FieldPath, Resource
from regate.compat.errors import CompatError
from regate.compat.time.parsing import parse_rfc3339
from regate.kube.objects import metadata_text, object_at
from regate.rego.errors import RegoError, suggestion
from regate.rego.runtime.context import Options
from regate.rego.values import Object, Value

EXCEPTION, OWN_GROUP = "Exception", "regate.dev"
WAIVED = "waived"  # the action of a waived violation, and the key of an audit annotation

_MATCH: FieldPath = ("spec", "match")
_SELECTING = ("kinds", "name", "namespaces", "labelSelector", "namespaceSelector")
# In an exception, these would read as the opposite of what they do.
_EXEMPTING = ("exemptUsers", "exemptGroups", "skipTeardown")


class _Named(Fields, frozen=True):
    kind: NonEmpty
    name: NonEmpty


class _Spec(Fields, frozen=True):
    constraints: Annotated[tuple[_Named, ...], msgspec.Meta(min_length=1)]
    match: Match
    reason: str
    expires: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class PolicyException:
    name: str
    resource: Resource
    constraints: tuple[tuple[str, str], ...]  # by kind and name
    match: Match = field(repr=False)
    tests: tuple[Test, ...] = field(repr=False)
    reason: str
    expires: str | None  # as written
    expires_ns: int | None

    def has_expired(self, now_ns: int) -> bool:
        return self.expires_ns is not None and now_ns >= self.expires_ns

    def matches(self, request: Request, namespace: Callable[[], Object | None]) -> bool:
        match = self.match
        if not match.covers_kind(request.kind.group, request.kind.kind):
            return False
        if (match.namespaces or match.namespace_selector) and not request.home:
            return False
        if match.label_selector and not request.shows_labels:
            return False
        # Neither old labels nor a `generateName` beside another name may earn a waiver.
        obj = request.object
        if metadata_text(obj, "name"):
            obj = obj | {"metadata": object_at(obj, "metadata") | {"generateName": ""}}
        strict = replace(request, object=obj, old_object=None)
        with suppress(RegoError):
            return all(test(strict, namespace) for test in self.tests)
        return False

    def waive(self, violation: Violation) -> Violation:
        message = f"{violation.message} (waived by the exception {self.name}: {self.reason})"
        return replace(violation, action=WAIVED, message=message, waived_by=self.name)


class Exceptions:
    """Those of one policy."""

    def __init__(self, given: Sequence[PolicyException], clock_ns: Callable[[], int]) -> None:
        self.all = tuple(given)
        self._clock_ns = clock_ns
        self._by_constraint: dict[tuple[str, str], list[PolicyException]] = {}
        for each in given:
            for key in each.constraints:
                self._by_constraint.setdefault(key, []).append(each)

    def of(self, kind: str, name: str) -> Sequence[PolicyException]:
        return self._by_constraint.get((kind, name), ())

    def now_ns(self, options: Options) -> int:
        return self._clock_ns() if options.now_ns is None else options.now_ns

    def expired(self) -> list[PolicyException]:
        now = self._clock_ns()
        return [each for each in self.all if each.has_expired(now)]

    def expiry_warnings(self) -> Iterator[RegoError]:
        """Unlike a policy's other warnings, these come with time."""
        for each in self.expired():
            complaint = f"it expired at {each.expires}, and waives nothing"
            yield each.resource.warning((), complaint, "delete it, or move `expires`")


def read_exception(resource: Resource) -> PolicyException:
    if resource.value["apiVersion"] != f"{OWN_GROUP}/v1":
        raise resource.fault(("apiVersion",), f"this release knows only {OWN_GROUP}/v1")
    spec = read_spec(resource, _Spec)
    if metadata_text(resource.value, "namespace"):
        hint = "name the namespace under spec.match.namespaces"
        raise resource.fault(("metadata", "namespace"), "an exception is in no namespace", hint)
    if not spec.reason.strip():
        raise resource.fault(("spec", "reason"), "say why the exception is needed")
    _refuse_wide_match(resource)
    refuse_impossible_kinds(resource, spec.match)
    return PolicyException(
        name=resource.name,
        resource=resource,
        constraints=tuple(dict.fromkeys((each.kind, each.name) for each in spec.constraints)),
        match=spec.match,
        tests=spec.match.tests(),
        reason=" ".join(spec.reason.split()),
        expires=spec.expires,
        expires_ns=_expiry(resource),
    )


def unknown_constraint_warnings(
    exceptions: Sequence[PolicyException], constraints: Sequence[Constraint]
) -> Iterator[RegoError]:
    known = [f"{each.kind} {each.name}" for each in constraints]
    for each in exceptions:
        for named in (name for name in map(" ".join, each.constraints) if name not in known):
            complaint = f"no constraint {named} is loaded"
            yield each.resource.warning(
                ("spec", "constraints"), complaint, suggestion(named, known)
            )


def _refuse_wide_match(resource: Resource) -> None:
    """A field that a chart has left empty would match everything."""
    written = object_at(resource.value, *map(str, _MATCH))
    for key in written.keys() & _EXEMPTING:
        raise resource.fault(
            (*_MATCH, key), "an exception cannot have it", "set it on the constraint"
        )
    for key in (key for key in _SELECTING if key in written):
        for path in _empty_parts(written[key], (*_MATCH, key)):
            raise resource.fault(path, "it is empty, and so would match everything")
    if written.keys().isdisjoint(_SELECTING):
        hint = f"give at least one of: {', '.join(_SELECTING)}"
        raise resource.fault(_MATCH, "it would waive the constraints for everything", hint)


def _empty_parts(value: Value, path: FieldPath) -> Iterator[FieldPath]:
    # The core group's name is empty, and so may a label's value be, or the values of `Exists`.
    if {"matchLabels", "matchExpressions", "apiGroups"} & {*path[:-1]}:
        return
    if value in (None, "", [], {}):
        yield path
    elif type(value) in (dict, list):
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from _empty_parts(item, (*path, key))


def _expiry(resource: Resource) -> int | None:
    spec = object_at(resource.value, "spec")
    if "expires" not in spec:
        return None
    try:
        return parse_rfc3339(spec["expires"] or "")
    except CompatError:
        hint = 'write it with its zone, as in "2027-03-01T00:00:00Z"'
        raise resource.fault(("spec", "expires"), "it is no time", hint) from None

"""Constraints: a template, its parameters, where it applies and what a violation does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, Literal, get_args

import msgspec

from regate.admission.model.fields import Fields, read_spec
from regate.admission.model.matching import Match, Test
from regate.admission.model.parameters import read_parameters
from regate.admission.model.templates import Template
from regate.bundles.resources import Resource
from regate.kube.objects import is_built_in_group, object_at
from regate.rego.values import Value

Action = Literal["deny", "warn", "dryrun"]
ACTIONS: tuple[str, ...] = get_args(Action)  # the most severe first

_NO_GROUP = re.compile(r".*/.*|core|v\d\w*")


class EnforcementPoint(StrEnum):
    WEBHOOK = "validation.gatekeeper.sh"
    AUDIT = "audit.gatekeeper.sh"
    OFFLINE = "gator.gatekeeper.sh"  # `regate review` and `regate verify`
    VAP = "vap.k8s.io"


class _Point(Fields, frozen=True):
    name: Literal[
        "validation.gatekeeper.sh", "audit.gatekeeper.sh", "gator.gatekeeper.sh", "vap.k8s.io", "*"
    ]


class _ScopedAction(Fields, frozen=True):
    action: Action
    enforcement_points: Annotated[tuple[_Point, ...], msgspec.Meta(min_length=1)]


class ConstraintSpec(Fields, frozen=True):
    match: Match = Match()
    parameters: dict[str, Any] | None = None
    enforcement_action: Literal[Action, "scoped", ""] = "deny"
    scoped_enforcement_actions: tuple[_ScopedAction, ...] = ()
    failure_policy: Literal["Fail", "Ignore"] = "Fail"


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Constraint:
    name: str
    kind: str
    resource: Resource  # its `value` is the object as written
    template: Template = field(repr=False)
    match: Match = field(repr=False)
    tests: tuple[Test, ...] = field(repr=False)  # `match`, compiled
    parameters: Value = field(repr=False)  # with the schema's defaults
    actions: Mapping[EnforcementPoint, tuple[Action, ...]]  # empty where it is not enforced
    failure_policy: Literal["Fail", "Ignore"]
    fault: str | None = None  # why it can check nothing, and so fails whatever it matches

    def tests_at(self, point: EnforcementPoint) -> tuple[Test, ...]:
        """As in Gatekeeper, only the webhook heeds the operations of the template's target."""
        if point is not EnforcementPoint.WEBHOOK or not self.template.operations:
            return self.tests
        return (*Match(operations=self.template.operations).tests(), *self.tests)

    @property
    def stated_action(self) -> str:
        """Its `enforcementAction`."""
        stated = object_at(self.resource.value, "spec").get("enforcementAction")
        return stated if stated in ("warn", "dryrun", "scoped") else "deny"

    @property
    def guards_pods(self) -> bool:
        """Whether it judges a change to a pod's annotations, however that is made."""
        rules, match = self.template.rules, self.match
        sees_updates = match.covers_kind("", "Pod") and match.covers_operation("UPDATE")
        is_sent = Match(operations=self.template.operations).covers_operation("UPDATE")
        return bool(rules and rules.guards) and sees_updates and is_sent


def read_constraint(resource: Resource, template: Template) -> Constraint:
    spec = read_spec(resource, ConstraintSpec)
    if spec.enforcement_action == "scoped" and not spec.scoped_enforcement_actions:
        raise resource.fault(("spec", "scopedEnforcementActions"), "`scoped` needs this list")
    refuse_impossible_kinds(resource, spec.match)
    parameters = read_parameters(resource, spec.parameters, template.schema)
    return constraint_of(resource, template, spec, parameters, template.fault)


def constraint_of(
    resource: Resource,
    template: Template,
    spec: ConstraintSpec,
    parameters: Value,
    fault: str | None,
) -> Constraint:
    match = _with_defaults(spec.match, resource, template)
    return Constraint(
        name=resource.name,
        kind=resource.kind,
        resource=resource,
        template=template,
        match=match,
        tests=match.tests(),
        parameters=parameters,
        actions={point: _actions(spec, point) for point in EnforcementPoint},
        failure_policy=spec.failure_policy,
        fault=fault,
    )


def refuse_impossible_kinds(resource: Resource, match: Match) -> None:
    """Refuses `pods` for a kind, or `apps/v1` for a group: either would match nothing."""
    for index, entry in enumerate(match.kinds):
        path = ("spec", "match", "kinds", index)
        if entry.api_groups and all(map(_NO_GROUP.fullmatch, entry.api_groups)):
            hint = 'write "" for `v1`, and `apps` for `apps/v1`'
            raise resource.fault((*path, "apiGroups"), "it names no API group", hint)
        is_built_in = all(map(is_built_in_group, entry.api_groups))
        if is_built_in and entry.kinds and all(kind[:1].islower() for kind in entry.kinds):
            hint = "write it as in a manifest: `Pod`, not `pods`"
            raise resource.fault((*path, "kinds"), "it names no kind", hint)


def _with_defaults(match: Match, resource: Resource, template: Template) -> Match:
    if match.kinds:
        return match
    default = template.default_match
    is_stated = object_at(resource.value, "spec", "match").get("skipTeardown") is not None
    skips = match.skip_teardown if is_stated else default.skip_teardown
    return msgspec.structs.replace(match, kinds=default.kinds, skip_teardown=skips)


def _actions(spec: ConstraintSpec, point: EnforcementPoint) -> tuple[Action, ...]:
    if spec.enforcement_action != "scoped":
        return (spec.enforcement_action or "deny",)
    actions = (
        scoped.action
        for scoped in spec.scoped_enforcement_actions
        if any(each.name in (point.value, "*") for each in scoped.enforcement_points)
    )
    return tuple(dict.fromkeys(actions))

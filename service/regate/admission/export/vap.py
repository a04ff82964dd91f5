"""Constraints as ValidatingAdmissionPolicies, which the API server enforces by itself.

Each constraint becomes one policy with its parameters written in, so no CRD has to hold them.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import msgspec

from regate.admission.export.catalogue import Catalogue
from regate.admission.export.cel import ANY_OBJECT, literal, match_conditions, with_names
from regate.admission.export.notes import deletion_notes, unshown_notes, wildcard_notes
from regate.admission.export.reach import Need, Reach, as_rules, constraint_needs, left_out, unshown
from regate.admission.export.waivers import VARIABLE, waiver
from regate.admission.model.constraints import Action, Constraint, EnforcementPoint
from regate.admission.model.exceptions import WAIVED, PolicyException
from regate.admission.model.selectors import Selector
from regate.admission.model.validations import RESERVED_VARIABLES, CelSource, Validation
from regate.admission.review.policy import AdmissionPolicy
from regate.kube.discovery import BINDINGS, POLICIES, APIResource
from regate.kube.objects import MANAGED_BY, object_at
from regate.rego.values import Object

_ACTIONS = {"deny": "Deny", "warn": "Warn", "dryrun": "Audit"}
_MAX_EXPRESSION = 100_000  # characters, the API server's limit
_NOT_IN_A_CONDITION = re.compile(
    rf"(?<![\w.])(namespaceObject|variables\.\??(?!(?:{'|'.join(RESERVED_VARIABLES)})\b)\w+)\b"
)
_ASKS_FOR_NULL = re.compile(
    r"variables\.params *[!=]= *null|null *[!=]= *variables\.params\b(?![.[])"
)
_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = re.compile(rf"(?=.{{,253}}\Z){_LABEL}(\.{_LABEL})*")


class _NotExportableError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Export:
    objects: list[Object] = field(default_factory=list)  # each policy, and then its binding
    skipped: list[tuple[Constraint, str]] = field(default_factory=list)  # with the reason
    notes: list[str] = field(default_factory=list)  # of what else the objects do not enforce


@dataclass(frozen=True, slots=True)
class ConstraintExport:
    objects: tuple[Object, ...] = ()  # each policy, and then its binding
    reason: str = ""  # why there are none, with the file and line if the Rego is the cause
    notes: tuple[str, ...] = ()  # of what the objects do not enforce
    is_whole: bool = True  # False if the webhook could also warn or annotate


def export_constraint(
    policy: AdmissionPolicy,
    constraint: Constraint,
    *,
    from_rego: bool = False,
    excluded_namespaces: Sequence[str] = (),
    exceptions: Sequence[PolicyException] | None = None,
) -> ConstraintExport:
    """The `exceptions` are written in, whenever they expire. By default, those that never do."""
    needs = constraint_needs(constraint, Catalogue(policy.seeds))
    excluded = (*policy.excluded_namespaces["webhook"], *excluded_namespaces)
    expiring = []
    if exceptions is None:
        named = policy.exceptions.of(constraint.kind, constraint.name)
        expiring = [each for each in named if each.expires is not None]
        exceptions = [each for each in named if each.expires is None]
    is_translated = from_rego and constraint.template.cel is None
    try:
        if is_translated:
            spec, notices = _translated_spec(constraint, needs, excluded)
        else:
            spec, notices = _policy_spec(constraint, needs, excluded), []
        spec, name = _with_exceptions(spec, exceptions), _name(constraint)
        binding = {"policyName": name, "validationActions": _actions(constraint)}
    except _NotExportableError as reason:
        return ConstraintExport(reason=str(reason))
    named_as = f"{constraint.kind} {constraint.name}"
    notes = [
        *wildcard_notes([Reach(constraint, needs)], [constraint]),
        *unshown_notes(constraint, unshown(constraint, needs)),
    ]
    notes += (
        f"the action {action} of {named_as} is not scoped to {EnforcementPoint.VAP}, "
        "and is left out"
        for action in unexported_actions(constraint)
    )
    notes += (
        f"CEL has no clock, so the exception {each.name}, which expires, is left out: "
        f"{named_as} is exported without it"
        for each in expiring
    )
    patches = ["patch"] if is_translated and constraint.template.patches else []
    notes += (
        f"the `{rule}` rule of {named_as} needs the webhook, and is left out"
        for rule in (*notices, *patches)
    )
    if from_rego and not is_translated and constraint.template.rules:
        notes.append(f"{named_as} is exported from its template's own CEL, and not from its Rego")
    if is_translated and constraint.guards_pods:
        notes.append(f"{named_as} does not guard annotations against pods/status and pods/binding")
    objects = _object(POLICIES, name, spec), _object(BINDINGS, name, binding)
    return ConstraintExport(objects, notes=tuple(notes), is_whole=not notices)


def unexported_actions(constraint: Constraint) -> list[Action]:
    """Those that the webhook takes, and its policy would not."""
    actions = constraint.actions
    return [x for x in actions[EnforcementPoint.WEBHOOK] if x not in actions[EnforcementPoint.VAP]]


def export_vap(
    policy: AdmissionPolicy, *, from_rego: bool = False, excluded_namespaces: Sequence[str] = ()
) -> Export:
    export = Export()
    for constraint in policy.constraints:
        made = export_constraint(
            policy, constraint, from_rego=from_rego, excluded_namespaces=excluded_namespaces
        )
        export.objects.extend(made.objects)
        export.notes.extend(made.notes)
        if made.reason:
            export.skipped.append((constraint, made.reason))
    exported = {*policy.constraints} - {constraint for constraint, _ in export.skipped}
    export.notes.extend(deletion_notes(policy, exported))
    if policy.mutators:
        names = ", ".join(f"{each.kind} {each.name}" for each in policy.mutators)
        export.notes.append(f"mutators need the webhook, and are not exported: {names}")
    if policy.expansions:
        names = ", ".join(each.name for each in policy.expansions)
        export.notes.append(f"ExpansionTemplates need the webhook, and are not exported: {names}")
    return export


def _object(resource: APIResource, name: str, spec: Object) -> Object:
    metadata = {"name": name, "labels": {MANAGED_BY: "regate"}}
    return resource.whole({"metadata": metadata, "spec": spec})


def _name(constraint: Constraint) -> str:
    name = f"regate-{constraint.kind.lower()}-{constraint.name}"
    if not _NAME.fullmatch(name):
        raise _NotExportableError(f"{name!r} is not a valid name for a Kubernetes object")
    return name


def _actions(constraint: Constraint) -> list[str]:
    actions = constraint.actions[EnforcementPoint.VAP]
    if not actions:
        raise _NotExportableError(f"none of its actions is scoped to {EnforcementPoint.VAP}")
    # A binding cannot both deny and warn.
    return [_ACTIONS[each] for each in actions if each != "warn" or "deny" not in actions]


def _source(constraint: Constraint) -> CelSource:
    if constraint.template.cel is None:
        raise _NotExportableError("its template has no CEL (K8sNativeValidation code)")
    try:
        source = msgspec.convert(constraint.template.cel, CelSource)
    except msgspec.ValidationError as error:
        raise _NotExportableError(f"its template's CEL source is malformed: {error}") from None
    if taken := {*RESERVED_VARIABLES, VARIABLE} & {variable.name for variable in source.variables}:
        raise _NotExportableError(f"its template defines the reserved variable {min(taken)}")
    for each in (*source.match_condition, *source.match_conditions):
        if found := _NOT_IN_A_CONDITION.search(each.expression):
            reason = f"reads {found[0]}, which the API server gives only to validations"
            raise _NotExportableError(f"its match condition {each.name} {reason}")
    return source


def _policy_spec(
    constraint: Constraint, needs: Collection[Need], excluded: Sequence[str]
) -> Object:
    source = _source(constraint)
    written = object_at(constraint.resource.value, "spec")
    # Absent parameters are null in the webhook. CEL that does not ask may rely on an empty map.
    is_absent = not constraint.parameters and written.get("parameters") is None
    parameters = None if is_absent and _ASKS_FOR_NULL.search(str(source)) else constraint.parameters
    given = {"anyObject": ANY_OBJECT, "params": f"dyn({literal(parameters)})"}
    # Gatekeeper passes the whole constraint as `params`. Match conditions have no variables.
    whole = constraint.resource.value | {"spec": written | {"parameters": constraint.parameters}}
    names = {"params": f"dyn({literal(whole)})"}
    variables = ", ".join(f"'{name}': dyn({value})" for name, value in given.items())
    early_names = names | {"variables": f"{{{variables}}}"}
    matched, conditions = _criteria(constraint, needs, excluded)
    for each in (*source.match_condition, *source.match_conditions):
        conditions.append((each.name, with_names(each.expression, early_names)))
    own = [(each.name, with_names(each.expression, names)) for each in source.variables]
    return {
        "failurePolicy": written.get("failurePolicy") or source.failure_policy,
        "matchConstraints": matched,
        "matchConditions": _named(conditions),
        "variables": _named([*given.items(), *own]),
        "validations": [_validation(each, names) for each in source.validations],
    }


def _translated_spec(
    constraint: Constraint, needs: Collection[Need], excluded: Sequence[str]
) -> tuple[Object, list[str]]:
    """Also the rules that it leaves out."""
    from regate.admission.export.translation import TranslationError, translate

    if constraint.fault or constraint.template.rules is None:
        raise _NotExportableError(constraint.fault or "its template has no code")
    matched, conditions = _criteria(constraint, needs, excluded)
    try:
        made = translate(constraint, constraint.template.rules)
    except TranslationError as error:
        raise _NotExportableError(str(error)) from None
    spec = {
        # Where the Rego fails is written out. Any other error must not let a violation in.
        "failurePolicy": "Fail",
        "matchConstraints": matched,
        "matchConditions": _named(conditions),
        "variables": _named([(each.name, each.expression) for each in made.variables]),
        "validations": [_validation(each, {}) for each in made.validations],
    }
    return spec, made.left_out


def _with_exceptions(spec: Object, exceptions: Sequence[PolicyException]) -> Object:
    """No match condition, since one cannot read a Namespace or leave a note in the audit log."""
    if not exceptions:
        return spec
    waived = f"variables.{VARIABLE}"
    validations = [
        each | {"expression": _within_limit(f"{waived} != '' || {_enclosed(each['expression'])}")}
        for each in spec["validations"]
    ]
    return spec | {
        "variables": [*_named([(VARIABLE, waiver(exceptions))]), *spec["variables"]],
        "validations": validations,
        "auditAnnotations": [{"key": WAIVED, "valueExpression": f"string({waived})"}],
    }


def _enclosed(expression: str) -> str:
    """A comment must end. But an error quotes the expression, and a line break drops a warning."""
    return f"(\n{expression}\n)" if "//" in expression else f"({expression})"


def _named(expressions: Sequence[tuple[str, str]]) -> list[Object]:
    return [{"name": name, "expression": _within_limit(text)} for name, text in expressions]


def _validation(validation: Validation, names: dict[str, str]) -> Object:
    # The API server's own default has the expression's line breaks, for which it drops a warning.
    message = validation.message or f"failed expression: {validation.expression}"
    fields = {
        "expression": _within_limit(with_names(validation.expression, names)),
        "message": " ".join(message.split()),
        "messageExpression": _within_limit(with_names(validation.message_expression, names)),
    }
    return {name: text for name, text in fields.items() if text}


def _within_limit(expression: str) -> str:
    if len(expression) > _MAX_EXPRESSION:
        raise _NotExportableError(f"it needs more than {_MAX_EXPRESSION:,} characters of CEL")
    return expression


def _criteria(
    constraint: Constraint, needs: Collection[Need], excluded: Sequence[str]
) -> tuple[Object, list[tuple[str, str]]]:
    """A policy's `matchConstraints`, and the name and expression of each match condition."""
    match = constraint.match
    if match.source == "Generated":
        raise _NotExportableError("it matches only generated objects, which no API server sees")
    if not needs:
        raise _NotExportableError("no request has the kinds and operations that it matches")
    everything = {"apiVersions": ["*"], "operations": ["*"]}
    written = object_at(constraint.resource.value, "spec", "match")
    # No `objectSelector` matches the options of a CONNECT, which Regate takes to have no labels.
    labels = match.label_selector or Selector()
    connects = any(need.operation == "CONNECT" for need in needs)
    has_selector = labels == Selector() or not (connects and labels.selects({}))
    tests = match_conditions(match, excluded, has_object_selector=has_selector)
    fields = {
        "resourceRules": [rule | {"scope": match.scope or "*"} for rule in as_rules(needs)],
        "excludeResourceRules": [
            {"apiGroups": [group], "resources": [resource], **everything}
            for group, resource in left_out(needs)
        ],
        "objectSelector": has_selector and written.get("labelSelector"),
        "namespaceSelector": written.get("namespaceSelector"),
    }
    matched = {name: value for name, value in fields.items() if value}
    return matched, [(f"regate.dev/{name}", test) for name, test in tests]

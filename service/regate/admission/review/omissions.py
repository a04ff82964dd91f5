"""Warnings of admission policy that loads, and yet does less than it would under Gatekeeper."""

from collections.abc import Iterable, Iterator, Sequence

from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.packs import is_shipped
from regate.admission.model.providers import Provider
from regate.admission.model.templates import Template
from regate.admission.mutation import Mutator
from regate.admission.review.policy import AdmissionPolicy
from regate.bundles.errors import BundleWarning
from regate.bundles.resources import WHERE_DATA_GOES, Resource
from regate.kube.objects import object_at
from regate.rego.errors import RegoError, suggestion

ENGINE_WARNING = "admission_engine_warning"

_PARAMETERS = ("spec", "parameters")
# Groups whose objects are policy for some other engine.
_OTHER_ENGINES = ("kyverno.io", "policies.kyverno.io", "policies.kubewarden.io")


def constraint_warnings(constraints: Sequence[Constraint]) -> Iterator[RegoError]:
    templates = _templates_of(constraints)
    for template in templates:
        yield from template.rules.warnings if template.rules else ()
        if template.validator and (template.cel or {}).get("matchConditions"):
            complaint = "Regate obeys its `matchConditions`, and Gatekeeper only `matchCondition`"
            yield template.resource.warning((), complaint)
    if both := [
        each for each in templates if each.rules and each.cel and not is_shipped(each.resource)
    ]:
        kinds = ", ".join(each.kind for each in both)
        complaint = f"Regate runs the Rego, and Gatekeeper the CEL, of: {kinds}"
        hint = "check with `regate verify` that they agree"
        yield RegoError(ENGINE_WARNING, complaint, None, hint)
    for each in constraints:
        if not (each.template.pack or each.fault):
            yield from _parameter_warnings(each)


def _parameter_warnings(constraint: Constraint) -> Iterator[RegoError]:
    resource, schema = constraint.resource, constraint.template.schema
    given = object_at(resource.value, "spec").get("parameters")
    if given is None and constraint.parameters and "default" not in schema:
        names = ", ".join(constraint.parameters)
        complaint = f"it has none, so Gatekeeper would not apply the defaults of {names}"
        yield resource.warning(_PARAMETERS, complaint, "write `parameters: {}` to keep them")


def unused_cel_warnings(
    templates: Iterable[Template | None], constraints: Sequence[Constraint]
) -> Iterator[RegoError]:
    """Of CEL that would fail the load as soon as it had a constraint."""
    used = {each.template for each in constraints}
    for template in templates:
        try:
            if template and template.validator and template not in used:
                template.validator.compile()
        except RegoError as error:
            yield error.with_traceback(None)


def provider_warnings(
    constraints: Sequence[Constraint], mutators: Sequence[Mutator], providers: Sequence[Provider]
) -> Iterator[RegoError]:
    names = [each.name for each in providers]
    for mutator in mutators:
        if mutator.external_data and (name := mutator.external_data.provider) not in names:
            path = (*_PARAMETERS, "assign", "externalData", "provider")
            complaint = f"no Provider named {name} is loaded, so it fails whatever it matches"
            yield mutator.resource.warning(path, complaint, suggestion(name, names))
    for template in () if providers else _templates_of(constraints):
        if template.rules and template.rules.asks_providers:
            yield template.resource.warning((), "it calls external_data, and no Provider is loaded")


def seed_warnings(seeds: Sequence[Resource], *, is_read: bool) -> Iterator[RegoError]:
    """Warns of objects that are not policy. Only constraints and mutators can read them."""
    if not is_read:
        for resource in {each.file: each for each in reversed(seeds)}.values():
            complaint = "passed over: its objects are no data, and no constraint is loaded"
            yield BundleWarning(resource.file, complaint, resource.line, WHERE_DATA_GOES)
        return
    for each in seeds:
        is_native = each.group == "admissionregistration.k8s.io" and each.kind.endswith("Policy")
        if is_native or each.group in _OTHER_ENGINES:
            yield each.warning((), "Regate does not enforce it", "apply it to the cluster")


def cluster_warnings(policy: AdmissionPolicy) -> Iterator[RegoError]:
    """Warns of constraints that `regate review` or an export enforces, but the webhook does not."""
    for each in policy.constraints:
        webhook, vap = (each.actions[p] for p in (EnforcementPoint.WEBHOOK, EnforcementPoint.VAP))
        if "deny" in vap and "deny" not in webhook:
            complaint = (
                f"it denies only at {EnforcementPoint.VAP}, and Regate applies no policy there"
            )
            hint = "apply the output of `regate export vap`"
            yield each.resource.warning(("spec", "scopedEnforcementActions"), complaint, hint)
    for fault in policy.faults.values():
        yield fault.as_warning()
    yield from _undeclared_inventory(policy) if policy.tools.controlled and not policy.sync else ()
    for owner in policy.owners:
        if owner.match.source == "Generated" and not policy.generators(owner.match):
            complaint = "in a cluster it matches nothing: no ExpansionTemplate generates its kinds"
            yield owner.resource.warning(("spec", "match", "source"), complaint)


def _undeclared_inventory(policy: AdmissionPolicy) -> Iterator[RegoError]:
    for template in _templates_of(policy.constraints):
        if template.reads_inventory:
            complaint = "it reads data.inventory, which is empty, since no kind is declared for it"
            yield template.resource.warning((), complaint, "apply a SyncSet or a Config")


def offline_warnings(policy: AdmissionPolicy) -> Iterator[RegoError]:
    """Warns of templates that read a cluster when there is none: they usually allow everything."""
    for template in _templates_of(policy.constraints):
        if template.reads_inventory or template.reads_namespace:
            needed = "the inventory" if template.reads_inventory else "namespaceObject"
            complaint = f"it reads {needed}, which holds only the bundles' own objects"
            yield template.resource.warning((), complaint, "name a cluster with --kubeconfig")


def _templates_of(constraints: Sequence[Constraint]) -> list[Template]:
    return list(dict.fromkeys(each.template for each in constraints))

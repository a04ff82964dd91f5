"""Turns Gatekeeper's namespace selectors into the names that Regate's webhooks leave out."""

from collections.abc import Iterator, Mapping, Sequence

from regate.admission import AdmissionPolicy
from regate.admission.export.webhooks import MUTATING, PHASES, VALIDATING, Phase
from regate.admission.model.config import Process
from regate.controller.migration.findings import Findings
from regate.controller.migration.gatekeeper import Gatekeeper
from regate.kube.objects import NAME_LABEL, SYSTEM_NAMESPACE, labels_of, metadata_text, object_at
from regate.rego.values import Object

_PROCESSES: Mapping[Phase, Process] = {VALIDATING: "webhook", MUTATING: "mutation-webhook"}
_VERBS = {VALIDATING: "validation", MUTATING: "mutation"}
_EXEMPTING = {
    "exempt-namespace": "{}",
    "exempt-namespace-prefix": "{}*",
    "exempt-namespace-suffix": "*{}",
}


def exemptions(
    policy: AdmissionPolicy, gatekeeper: Gatekeeper, namespaces: Sequence[Object], found: Findings
) -> Object:
    """The chart's values. A namespace is left out only if every webhook leaves it out today."""
    labels = {name: {NAME_LABEL: name} for name in _named(gatekeeper)}
    labels |= {metadata_text(each, "name"): labels_of(each) for each in namespaces}
    phases = [phase for phase in PHASES if gatekeeper.webhooks[phase]]
    if not phases:
        return {}
    calls = {
        name: {phase: gatekeeper.selecting(phase, labels[name]) for phase in phases}
        for name in sorted(labels)
    }
    excluded = [name for name in calls if not any(map(any, calls[name].values()))]
    judges_system = any(
        any(called) and not policy.excludes(_PROCESSES[phase], SYSTEM_NAMESPACE)
        for phase, called in calls.get(SYSTEM_NAMESPACE, {}).items()
    )
    judged = [x for x in calls if x not in excluded and (judges_system or x != SYSTEM_NAMESPACE)]
    for phase in (phase for phase in phases if any(phase.reach(policy))):
        partly = (x for x in judged if not all(calls[x][phase]))
        if names := ", ".join(x for x in partly if not policy.excludes(_PROCESSES[phase], x)):
            found.stricter.append(
                f"{_VERBS[phase]} in {names}, which only some of Gatekeeper's webhooks leave out"
            )
    found.others += _notes(gatekeeper)
    return {
        "excludedNamespaces": [each for each in excluded if each != SYSTEM_NAMESPACE],
        "judgeKubeSystem": judges_system,
    }


def _requirements(gatekeeper: Gatekeeper) -> Iterator[Object]:
    for webhook in gatekeeper.all_webhooks:
        selector = object_at(webhook, "namespaceSelector")
        yield from selector.get("matchExpressions") or ()
        for key, value in object_at(selector, "matchLabels").items():
            yield {"key": key, "values": [value]}


def _named(gatekeeper: Gatekeeper) -> Iterator[str]:
    """The namespaces that the selectors name, which need not exist yet."""
    for each in _requirements(gatekeeper):
        yield from each.get("values", ()) if each["key"] == NAME_LABEL else ()


def _notes(gatekeeper: Gatekeeper) -> Iterator[str]:
    if keys := sorted({each["key"] for each in _requirements(gatekeeper)} - {NAME_LABEL}):
        yield (
            f"exemptions by {', '.join(keys)} become a list of names, webhooks.excludedNamespaces: "
            "a label that is added or removed later has no effect"
        )
    # These flags exempt nothing. They say which namespaces may carry the label.
    allowed = {glob.format(x) for flag, glob in _EXEMPTING.items() for x in gatekeeper.flag(flag)}
    if names := ", ".join(sorted(allowed - {gatekeeper.namespace})):
        yield (
            f"Gatekeeper lets {names} carry admission.gatekeeper.sh/ignore: "
            "only those that carry it today are excluded"
        )

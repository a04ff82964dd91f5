"""Finds the requests that a reloaded policy needs and the cluster's webhooks do not send."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from regate.admission.export.cel import excluded_globs
from regate.admission.export.guards import GUARD_CONDITION, condition_sends
from regate.admission.export.reach import NEVER_SENT, Need, Reach, resource_matches
from regate.admission.export.webhooks import (
    EXCLUDED_NAMESPACES,
    LEAVE_OUT,
    PHASES,
    Phase,
)
from regate.admission.model.matching import Match
from regate.admission.model.selectors import Globs
from regate.admission.review.policy import AdmissionPolicy
from regate.kube.client import ClusterClient
from regate.kube.discovery import list_objects
from regate.kube.objects import NAME_LABEL, labels_of, object_at
from regate.rego.values import Object

# Gatekeeper serves the same paths, and during a migration it runs beside Regate.
GATEKEEPER_LABEL = "gatekeeper.sh/system"


@dataclass(frozen=True, slots=True)
class Gap:
    kind: str  # of the constraint or mutator
    name: str
    path: str  # `/v1/admit` or `/v1/mutate`
    never_called: bool  # otherwise it is called for some of what it matches
    missing: tuple[str, ...]  # such as `UPDATE pods/resize`

    def __str__(self) -> str:
        missing = ", ".join(self.missing) or "what it matches"
        state = "never called" if self.never_called else "not always called"
        return f"{self.kind} {self.name} is {state}: no webhook sends {missing} to {self.path}"


def read_webhook_configurations(client: ClusterClient) -> list[Object]:
    """All of a cluster's, of both kinds. Raises `ClusterError`."""
    return [each for phase in PHASES for each in list_objects(client, phase.resource)]


def called_path(webhook: Object) -> str:
    client = object_at(webhook, "clientConfig")
    path: str = object_at(client, "service").get("path") or urlsplit(client.get("url", "")).path
    return path.rstrip("/")


def webhook_gaps(policy: AdmissionPolicy, configurations: Sequence[Object]) -> list[Gap]:
    """Each constraint and mutator that these webhooks would never call, or not always.

    A webhook is taken for Regate's by its path. Of its selectors and match conditions, only
    those that `regate export webhooks` writes are understood; any other is assumed to match.
    """
    gaps = []
    for phase in PHASES:
        webhooks = list(_webhooks_of(phase, configurations))
        gaps += [gap for reach in phase.reach(policy) if (gap := _gap(phase, reach, webhooks))]
    return gaps


def _webhooks_of(phase: Phase, configurations: Iterable[Object]) -> Iterator[Object]:
    for each in configurations:
        if each["kind"] == phase.kind and GATEKEEPER_LABEL not in labels_of(each):
            for webhook in each.get("webhooks") or ():
                if called_path(webhook).endswith(phase.path):
                    yield webhook


def _gap(phase: Phase, reach: Reach, webhooks: Sequence[Object]) -> Gap | None:
    owner, needs = reach
    able = [webhook for webhook in webhooks if _visits_a_namespace(webhook, owner.match)]
    missing = [need for need in needs if not any(sends(webhook, need) for webhook in able)]
    if needs and not missing:
        unvisited = [name for name in owner.match.namespaces if not _is_visited(able, name)]
        if not unvisited:
            return None
        is_called, unsent = True, [f"requests in {name}" for name in unvisited]
    else:
        is_called = any(sends(webhook, need, partly=True) for webhook in able for need in needs)
        unsent = sorted({str(need) for need in missing})
    return Gap(owner.kind, owner.name, phase.path, never_called=not is_called, missing=(*unsent,))


def _visits_a_namespace(webhook: Object, match: Match) -> bool:
    return not match.namespaces or any(_is_visited([webhook], name) for name in match.namespaces)


def _is_visited(webhooks: Iterable[Object], namespace: str) -> bool:
    """Whether a webhook is called for this namespace. For a glob, it is assumed to be."""
    return "*" in namespace or any(_selects(webhook, namespace) for webhook in webhooks)


def _selects(webhook: Object, namespace: str) -> bool:
    for each in object_at(webhook, "namespaceSelector").get("matchExpressions") or ():
        is_by_name = each["key"] == NAME_LABEL and each["operator"] in ("In", "NotIn")
        if is_by_name and (namespace in each["values"]) != (each["operator"] == "In"):
            return False
    expression = _conditions(webhook).get(EXCLUDED_NAMESPACES, "")
    return not Globs(excluded_globs(expression)).match(namespace)


def _conditions(webhook: Object) -> dict[str, str]:
    return {
        each["name"]: each.get("expression", "") for each in webhook.get("matchConditions") or ()
    }


def sends(webhook: Object, need: Need, *, partly: bool = False) -> bool:
    """With `partly`, it is enough to send some of what the need's wildcards cover."""
    conditions = _conditions(webhook)
    if need.resource in NEVER_SENT or f"{LEAVE_OUT}{need.resource}" in conditions:
        return False
    guard = conditions.get(GUARD_CONDITION)
    if guard and not condition_sends(guard, need.resource, need.annotations):
        return False
    resource = need.likely or need.resource
    any_group = need.group == "*" and (partly or resource != "*")
    return any(
        {"*", need.operation} & {*rule["operations"]}
        and (any_group or {"*", need.group} & {*rule["apiGroups"]})
        and any(
            resource_matches(listed, resource) or (partly and resource_matches(resource, listed))
            for listed in rule["resources"]
        )
        for rule in webhook.get("rules") or ()
    )

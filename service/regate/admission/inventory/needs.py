"""What a policy needs from a cluster."""

from collections import defaultdict
from collections.abc import Container, Mapping

import structlog

from regate.admission.review.policy import AdmissionPolicy
from regate.kube.client import ClusterClient
from regate.kube.discovery import NAMESPACES, APIResource, find_resource
from regate.kube.errors import ClusterError, unknown_kinds
from regate.kube.objects import NAMESPACE, GroupVersionKind
from regate.rego.errors import raise_all
from regate.rego.values import Object

log = structlog.get_logger()


def needed_resources(
    client: ClusterClient, policy: AdmissionPolicy, known: Mapping[GroupVersionKind, APIResource]
) -> tuple[dict[GroupVersionKind, APIResource], set[GroupVersionKind]]:
    """Every declared kind that the cluster serves, and those of which it could not say.

    `known` ones are not looked up again.
    """
    is_strict = not policy.tools.controlled  # in a cluster, objects arrive in any order
    if is_strict:
        _check_declared(policy)
    needed, unknown = {NAMESPACE: NAMESPACES} if policy.reads_namespaces else {}, set()
    for alternatives in policy.sync:
        # Watch every alternative, since some templates list unrelated kinds as alternatives.
        for kind in alternatives:
            try:
                if resource := known.get(kind) or find_resource(client, kind):
                    needed[kind] = resource
            except ClusterError:
                if is_strict:
                    raise
                unknown.add(kind)
        if is_strict and needed.keys().isdisjoint(alternatives):
            raise unknown_kinds(alternatives)
    return needed, unknown


def unwatched_seeds(
    policy: AdmissionPolicy, watched: Container[GroupVersionKind]
) -> dict[GroupVersionKind, tuple[Object, ...]]:
    """The bundles' objects that go into the inventory: all but Namespaces and watched kinds."""
    seeds = defaultdict(list)
    for obj in policy.seeds:
        if (kind := GroupVersionKind.of(obj)) != NAMESPACE and kind not in watched:
            seeds[kind].append(obj)
    return {kind: tuple(objects) for kind, objects in seeds.items()}


def _check_declared(policy: AdmissionPolicy) -> None:
    """Refuses a template that would read an empty inventory, and so probably allow everything."""
    used = {constraint.kind: constraint.template for constraint in policy.constraints}
    silent = [each for each in used.values() if each.reads_inventory and not each.sync]
    if not policy.sync:
        complaint = "it reads data.inventory, but no kind is declared for the inventory"
        hint = "name the kinds in a SyncSet, a Config or its `requires-sync-data` annotation"
        raise_all([template.resource.fault((), complaint, hint) for template in silent])
    elif {*policy.sync} <= {need for each in policy.templates.values() for need in each.sync}:
        for template in silent:
            log.warning("a template sees only the kinds that others declare", kind=template.kind)

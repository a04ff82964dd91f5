"""Reads the cluster, and joins the comparisons."""

from collections.abc import Iterator, Sequence
from time import time_ns

from regate.admission import AdmissionPolicy, compile_resources
from regate.admission.model.config import stray_config
from regate.admission.model.constraints import EnforcementPoint
from regate.admission.model.rules import Controlled
from regate.admission.model.stored import StoredResource, is_policy
from regate.admission.review.omissions import ENGINE_WARNING
from regate.controller.kinds import DEFINITIONS, REPORTS, TEMPLATES, definition_name
from regate.controller.migration.findings import Findings
from regate.controller.migration.gatekeeper import Gatekeeper, read_gatekeeper
from regate.controller.migration.hosts import allowed_hosts
from regate.controller.migration.namespaces import exemptions
from regate.controller.migration.requests import compare_requests
from regate.controller.migration.rights import rights
from regate.controller.migration.routes import Served, discover
from regate.controller.migration.settings import carried_over
from regate.kube.client import ClusterClient
from regate.kube.discovery import POLICIES, list_objects
from regate.kube.errors import ClusterError
from regate.kube.objects import APP_LABEL, is_deleted, labels_of, metadata_text, object_at
from regate.rego.values import Object


def plan_migration(
    client: ClusterClient, *, home: str, gatekeeper_namespace: str | None, hosts: Sequence[str]
) -> tuple[Object, Findings]:
    """The chart's values for a release in `home`, and what would differ. Raises `RegoError`."""
    found, served = Findings(), discover(client)
    for api_version, error in served.unknown.items():
        if is_policy(api_version.partition("/")[0]):
            raise error
        found.unchecked.append(f"requests for {api_version}: {error.message}")
    if TEMPLATES.resource.kind[::2] not in served.resources:
        raise ClusterError("the cluster has no ConstraintTemplate kind, and so no Gatekeeper")

    def listed(group: str, kind: str) -> list[Object]:
        resource = served.resources.get((group, kind))
        return list_objects(client, resource) if resource else []

    gatekeeper = read_gatekeeper(client, gatekeeper_namespace)
    objects = [x for key in sorted(served.resources) if is_policy(*key) for x in listed(*key)]
    policy = _load(objects, gatekeeper, found)
    compare_requests(policy, gatekeeper, served.routes, found)
    values = carried_over(gatekeeper, found)
    values["webhooks"] |= exemptions(policy, gatekeeper, listed("", "Namespace"), found)
    values["controller"]["allowHosts"] = allowed_hosts(policy, hosts, found)
    values["rbac"] = rights(policy, served, found)
    values["crds"] = {"policy": False, "reports": not _has_others_reports(client, served)}
    if home not in values["webhooks"].get("excludedNamespaces", ()):
        _check_home(client, home, found)
    found.unmatched += _connections(listed("connection.gatekeeper.sh", "Connection"))
    found.unmatched += _generated(listed(*POLICIES.kind[::2]))
    return values, found


def _load(objects: Sequence[Object], gatekeeper: Gatekeeper, found: Findings) -> AdmissionPolicy:
    """As the controller would. A template that Gatekeeper keeps off the network stays off it."""
    is_offline = any("http.send" in each for each in gatekeeper.flag("disable-opa-builtin"))
    policy = compile_resources(
        [StoredResource.of(x) for x in objects if not is_deleted(x)],
        gatekeeper_namespace=gatekeeper.namespace,
        controlled=Controlled(may_send=not is_offline),
    )
    for fault in policy.faults.values():
        if not stray_config(fault.resource, gatekeeper.namespace):  # those are among the warnings
            found.broken.append(fault.error.one_line())
    for warning in policy.warnings:
        (found.unchecked if warning.code == ENGINE_WARNING else found.others).append(
            warning.one_line()
        )
    for each in policy.constraints:
        webhook, vap = (each.actions[p] for p in (EnforcementPoint.WEBHOOK, EnforcementPoint.VAP))
        if "deny" in vap and "deny" not in webhook:
            found.unjudged.append(
                f"{each.kind} {each.name}: all that it matches, as it denies only at "
                f"{EnforcementPoint.VAP}: add {EnforcementPoint.WEBHOOK} to its enforcement points"
            )
    found.unjudged += [
        f"what the Exception {each.name} waives, since Gatekeeper does not read it"
        for each in policy.exceptions.all
        if not each.has_expired(time_ns())
    ]
    if names := ", ".join(policy.providers.by_name):
        found.unchecked.append(
            f"whether the Providers {names} accept Regate's client certificate: see --provider-cert"
        )
    return policy


def _has_others_reports(client: ClusterClient, served: Served) -> bool:
    if REPORTS.kind[::2] not in served.resources:
        return False
    definition = client.find(DEFINITIONS.path(name=definition_name(REPORTS)))
    return labels_of(definition).get(APP_LABEL) != "regate"


def _check_home(client: ClusterClient, home: str, found: Findings) -> None:
    query = {"labelSelector": f"{APP_LABEL}!=regate"}
    pages = client.pages(f"/api/v1/namespaces/{home}/pods", size=1, query=query)
    if any(page.items for page in pages):
        found.unjudged.append(
            f"every request in {home}, where other pods run: give Regate a namespace of its own"
        )
    else:
        found.others.append(f"nothing is judged in Regate's namespace, {home}: keep others out")


def _connections(connections: Sequence[Object]) -> Iterator[str]:
    for each in connections:
        name = metadata_text(each, "name")
        yield f"the Connection {name}: read violations from PolicyReports or the decision log"


def _generated(policies: Sequence[Object]) -> Iterator[str]:
    for each in policies:
        owners = object_at(each, "metadata").get("ownerReferences") or ()
        if any(owner["kind"] == TEMPLATES.resource.kind.kind for owner in owners):
            yield (
                f"the generated ValidatingAdmissionPolicy {metadata_text(each, 'name')}: it stays "
                "in force, and no longer follows changes to its template or gets new bindings"
            )

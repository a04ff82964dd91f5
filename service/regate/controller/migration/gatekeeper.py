"""Gatekeeper, as a cluster has it installed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import msgspec

from regate.admission.export.gaps import GATEKEEPER_LABEL, called_path, read_webhook_configurations
from regate.admission.export.reach import resource_matches
from regate.admission.export.webhooks import PHASES, Phase
from regate.admission.model.config import GATEKEEPER_NAMESPACE
from regate.admission.model.selectors import Selector
from regate.controller.migration.routes import ServedRoute
from regate.kube.client import ClusterClient
from regate.kube.discovery import APIResource, list_objects
from regate.kube.objects import labels_of, metadata_text, object_at
from regate.rego.values import Object

_DEPLOYMENTS = APIResource.of("apps/v1", "Deployment", "deployments", namespaced=True)
_GUARD_OF_ITS_LABEL = "/v1/admitlabel"


@dataclass(frozen=True, slots=True)
class Gatekeeper:
    namespace: str
    webhooks: Mapping[Phase, Sequence[Object]]  # those that apply policy
    pods: Sequence[Object]  # the `spec` of each Deployment's

    @property
    def all_webhooks(self) -> list[Object]:
        return [each for webhooks in self.webhooks.values() for each in webhooks]

    def flag(self, name: str) -> list[str]:
        """Each value that any of its containers gives a flag."""
        containers = (each for pod in self.pods for each in pod["containers"])
        return [value for each in containers for key, value in _flags(each) if key == name]

    def turns(self, name: str, *, on: bool) -> bool:
        """Whether a container sets a boolean flag to this."""
        return any((each.lower() in ("true", "t", "1")) == on for each in self.flag(name))

    def sends(self, phase: Phase, route: ServedRoute) -> bool:
        return any(
            _covers(rule, route, is_exact=webhook.get("matchPolicy") == "Exact")
            for webhook in self.webhooks[phase]
            for rule in webhook.get("rules") or ()
        )

    def selecting(self, phase: Phase, labels: Object) -> list[bool]:
        """For each webhook, whether it is called for a namespace with these labels."""
        selectors = (object_at(each, "namespaceSelector") for each in self.webhooks[phase])
        return [msgspec.convert(each, Selector).selects(labels) for each in selectors]


def read_gatekeeper(client: ClusterClient, namespace: str | None) -> Gatekeeper:
    """Without a `namespace`, it is that of the Deployments, or else of the webhooks' Service."""
    configurations = read_webhook_configurations(client)
    webhooks = {phase: list(_webhooks(phase, configurations)) for phase in PHASES}
    deployments = list_objects(client, _DEPLOYMENTS, {"labelSelector": GATEKEEPER_LABEL})
    homes = [metadata_text(each, "namespace") for each in deployments]
    for each in (each for listed in webhooks.values() for each in listed):
        homes.append(object_at(each, "clientConfig", "service").get("namespace", ""))
    return Gatekeeper(
        namespace or next(filter(None, homes), GATEKEEPER_NAMESPACE),
        webhooks,
        [each["spec"]["template"]["spec"] for each in deployments],
    )


def _webhooks(phase: Phase, configurations: Sequence[Object]) -> Iterator[Object]:
    for configuration in (each for each in configurations if each["kind"] == phase.kind):
        is_labelled = GATEKEEPER_LABEL in labels_of(configuration)
        for webhook in configuration.get("webhooks") or ():
            is_own = is_labelled or webhook["name"].endswith("gatekeeper.sh")
            if is_own and not called_path(webhook).endswith(_GUARD_OF_ITS_LABEL):
                yield webhook


def _flags(container: Object) -> Iterator[tuple[str, str]]:
    """Go takes one dash or two, and a value after `=` or as the next word."""
    words = [*container.get("command", ()), *container.get("args", ())]
    for word, following in zip_longest(words, words[1:], fillvalue="-"):
        if word.startswith("-"):
            name, equals, value = word.lstrip("-").partition("=")
            yield name, value if equals else "true" if following.startswith("-") else following


def _covers(rule: Object, route: ServedRoute, *, is_exact: bool) -> bool:
    group, resource, operation, *_ = route.need
    return (
        not {"*", operation}.isdisjoint(rule["operations"])
        and not {"*", group}.isdisjoint(rule["apiGroups"])
        and not (is_exact and {"*", route.version}.isdisjoint(rule["apiVersions"]))
        and rule.get("scope", "*") in ("*", "Namespaced" if route.namespaced else "Cluster")
        and any(resource_matches(each, resource) for each in rule["resources"])
    )

"""`--policy`: gives each template what a bundle's mutators will give its pods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from regate.admission.model.requests import Request
from regate.admission.offline.manifests import Scopes
from regate.admission.review.policy import AdmissionPolicy
from regate.admission.shapes.pack import ask
from regate.admission.shapes.sources import Source
from regate.bundles.resources import Resource
from regate.kube.objects import metadata_text, object_at
from regate.rego.runtime.context import Options
from regate.rego.values import Object

_OPTIONS = Options(timeout=30)


class Mutation:
    """A cluster with this policy, and with the Namespaces among the resources."""

    def __init__(
        self, policy: AdmissionPolicy, resources: Sequence[Resource], namespace: str
    ) -> None:
        self._policy = policy
        self._namespace = namespace  # for objects that name none
        self._scopes = Scopes([*policy.seeds, *(each.value for each in resources)])
        self._inventory = policy.inventory
        self._homes: dict[str, bool] = {}  # whether a mutator changed anything in each
        namespaces = [each for each in resources if (each.group, each.kind) == ("", "Namespace")]
        self._inventory = self._inventory.updated(put=[self.of_object(e).value for e in namespaces])

    def of_object(self, resource: Resource) -> Resource:
        """A Pod is left for `of_pods`."""
        if (resource.group, resource.kind) == ("", "Pod"):
            return resource
        applied = self._scopes.as_applied(resource.value, self._namespace)
        return replace(resource, value=self._mutated(resource, applied))

    def of_pods(self, source: Source) -> Iterator[Source]:
        """As `regate review` mutates the pod, and as a cluster does, which first sets defaults."""
        own = object_at(source.pod, "metadata")
        identity = {
            "name": own.get("name") or f"{source.resource.name}-pod",
            "namespace": metadata_text(source.resource.value, "namespace") or self._namespace,
        }
        pod = source.pod | {"apiVersion": "v1", "kind": "Pod", "metadata": own | identity}
        for each in (pod, ask("registration.defaulted(input.pod)", pod=pod)):
            mutated = self._mutated(source.resource, each)
            # The made-up name must not be taken for the one in a StatefulSet's claims.
            metadata = object_at(mutated, "metadata") | {"name": own.get("name", "")}
            yield replace(source, pod=mutated | {"metadata": metadata})

    def warnings(self) -> Iterator[str]:
        if self._homes and not any(self._homes.values()):
            yield f"--policy: no mutator changes a template in {', '.join(sorted(self._homes))}"

    def _mutated(self, resource: Resource, obj: Object) -> Object:
        request = Request.for_object(obj)
        verdict = self._policy.mutate(request, self._inventory, _OPTIONS)
        for failure in (*verdict.violations, *verdict.ignored):
            if failure.failure or not verdict.allowed:
                raise resource.fault((), f"{failure.kind} {failure.constraint}: {failure.message}")
        if home := request.namespace:
            self._homes[home] = self._homes.get(home, False) or bool(verdict.patch)
        return verdict.object or obj

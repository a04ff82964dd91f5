"""Labels for the Namespaces that manifests go into, and do not include."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from regate.admission.model.inventory import Inventory
from regate.admission.model.requests import Request
from regate.bundles.errors import BundleWarning
from regate.kube.objects import as_stored, labels_of, object_at
from regate.rego.values import Object

_FLAG = "--namespace-label"


@dataclass(frozen=True, slots=True)
class NamespaceLabels:
    """They are there for rules to read. A Namespace under review is still judged as written."""

    labels: Mapping[str, str]
    only: str | None = None  # the one namespace that has them, or else all do

    def namespaces(self, inventory: Inventory, requests: Iterable[Request]) -> Iterator[Object]:
        """A label that a Namespace sets itself keeps its value, as it would once applied."""
        for name in self._names(requests):
            bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            written = inventory.namespace(name) or bare
            labels = {**self.labels, **labels_of(written)}
            metadata = object_at(written, "metadata") | {"labels": labels}
            yield as_stored(written | {"metadata": metadata})

    def warnings(
        self, inventory: Inventory, requests: Iterable[Request]
    ) -> Iterator[BundleWarning]:
        names = self._names(requests)
        if not names:
            yield BundleWarning(_FLAG, f"no object is in {self.only or 'a namespace'}")
        elif names[1:]:
            hint = "keep it to one with --namespace"
            yield BundleWarning(_FLAG, f"it labels each of {', '.join(names)}", hint=hint)
        for name in names:
            held = labels_of(inventory.namespace(name))
            for key in (key for key, text in self.labels.items() if held.get(key) != text):
                yield BundleWarning(_FLAG, f"the Namespace {name} keeps its own value of {key}")

    def _names(self, requests: Iterable[Request]) -> list[str]:
        used = {request.namespace for request in requests} - {""}
        return sorted(used & {self.only} if self.only else used)

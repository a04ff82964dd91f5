"""Reads manifests, and completes them as `kubectl apply` and the API server would."""

import os
from collections.abc import Iterable, Sequence

from regate.admission.offline.helm import traced
from regate.bundles.directory import read_folder, shown_path
from regate.bundles.documents import Warn
from regate.bundles.errors import BundleWarning
from regate.bundles.layout import is_json_or_yaml
from regate.bundles.loader import STDIN, gathering, read_named_file, read_stdin
from regate.bundles.resources import Resource, read_resources
from regate.kube.objects import (
    POD_TEMPLATE_PATHS,
    GroupVersionKind,
    as_stored,
    is_built_in_group,
    metadata_text,
    object_at,
)
from regate.rego.errors import RegoError, raise_all
from regate.rego.values import Object

# Built-in kinds that have no namespace, beside those whose names start with `Cluster`.
_CLUSTER_SCOPED = frozenset(
    """APIService CSIDriver CSINode CertificateSigningRequest ConstraintTemplate
    CustomResourceDefinition DeviceClass FlowSchema GatewayClass IPAddress IngressClass
    MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace
    Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration ResourceSlice
    RuntimeClass ServiceCIDR StorageClass ValidatingAdmissionPolicy
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment
    VolumeAttributesClass VolumeSnapshotClass VolumeSnapshotContent""".split()  # noqa: SIM905
)


def read_manifests(
    paths: Sequence[str], warn: Warn = lambda _: None, *, chart: str = ""
) -> list[Resource]:
    """The objects in files and folders, where `-` is standard input. Raises all faults together.

    `warn` hears of other YAML and JSON in a folder. In a file that is named, it is an error.
    What Helm wrote into a pipe is traced to its templates. With `chart`, their folder, so is
    what it wrote into a file.
    """
    resources: list[Resource] = []
    errors: list[RegoError] = []
    templates: set[str] = set()

    def add(file: str, content: bytes, only_objects: bool, is_piped: bool = False) -> None:
        with gathering(errors):
            found = read_resources(file, content, only_objects=only_objects)
            is_traced = is_piped or chart
            objects = traced(found.resources, content, chart) if is_traced else found.resources
            templates.update(each.file for each in objects if each.file != file)
            resources.extend(objects)
            for warning in found.warnings:
                warn(warning)

    for path in paths:
        if path == "-":
            add(STDIN, read_stdin(), True, is_piped=True)
        elif os.path.isdir(path):
            for name, content in read_folder(path, is_json_or_yaml).items():
                add(shown_path(path, name), content, False)
        else:
            add(path, read_named_file(path), True, is_piped=not os.path.isfile(path))
    raise_all(errors)
    if chart and not templates:
        warn(BundleWarning("--chart", "no object has a `# Source:` line from Helm"))
    # A KubeletConfiguration and its like configure a tool, and never reach a cluster.
    return [each for each in resources if not each.group.endswith(".config.k8s.io")]


class Scopes:
    """Tells which kinds have a namespace, by the CustomResourceDefinitions at hand."""

    def __init__(self, objects: Iterable[Object]) -> None:
        specs = (object_at(o, "spec") for o in objects if o["kind"] == "CustomResourceDefinition")
        self._defined = {
            (str(spec.get("group")), str(object_at(spec, "names").get("kind"))): spec.get("scope")
            for spec in specs
        }

    def as_applied(self, obj: Object, default_namespace: str) -> Object:
        kind, metadata = GroupVersionKind.of(obj), object_at(obj, "metadata")
        if not metadata_text(obj, "namespace") and self._is_namespaced(kind):
            metadata = metadata | {"namespace": default_namespace}
        elif self.is_known(kind) and not self._is_namespaced(kind):
            # Charts often write one, which the API server drops. It must not excuse the object.
            metadata = {key: value for key, value in metadata.items() if key != "namespace"}
        if not metadata_text(obj, "name") and (start := metadata_text(obj, "generateName")):
            metadata = metadata | {"name": f"{start}xxxxx"}
        return as_stored(obj | {"metadata": metadata})

    def is_known(self, kind: GroupVersionKind) -> bool:
        return is_built_in_group(kind.group) or (kind.group, kind.kind) in self._defined

    def _is_namespaced(self, kind: GroupVersionKind) -> bool:
        if scope := self._defined.get((kind.group, kind.kind)):
            return bool(scope != "Cluster")
        return not (kind.kind in _CLUSTER_SCOPED or kind.kind.startswith("Cluster"))


def implied_pod(workload: Object) -> Object | None:
    """The Pod that a built-in workload would create, without what its controller adds."""
    kind = GroupVersionKind.of(workload)
    path = POD_TEMPLATE_PATHS.get((kind.group, kind.kind))
    if not (path and (template := object_at(workload, *path))):
        return None
    # Many templates put the name in their message, and would find nothing without one.
    name = metadata_text(workload, "name")
    metadata = object_at(template, "metadata") | {
        "name": f"{name}-pod",
        "generateName": f"{name}-",
        "namespace": metadata_text(workload, "namespace"),
    }
    spec = object_at(template, "spec")
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

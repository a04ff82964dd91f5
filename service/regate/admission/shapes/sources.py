"""Finds the pod templates in manifests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regate.admission.shapes.paths import Steps, values_at
from regate.bundles.resources import Resource
from regate.kube.objects import POD_TEMPLATE_PATHS, metadata_text, object_at
from regate.rego.values import Object, Value

_TEMPLATE_PATHS = POD_TEMPLATE_PATHS | {("", "PodTemplate"): ("template",)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    name: str
    resource: Resource
    pod: Object
    controller: str = ""  # its kind, if that controller adds to the template
    claims: tuple[str, ...] = ()
    template_path: Steps | None = None  # the option that found it


def sources_in(resource: Resource, template_paths: Sequence[Steps]) -> Iterator[Source]:
    name = resource.name or metadata_text(resource.value, "generateName")
    name, kind = f"{resource.kind}/{name}", (resource.group, resource.kind)
    if kind == ("", "Pod"):
        yield Source(name=name, resource=resource, pod=_pod(resource, (), resource.value))
    elif place := _TEMPLATE_PATHS.get(kind):
        holder = object_at(resource.value, *place[:-1])
        yield Source(
            name=name,
            resource=resource,
            pod=_pod(resource, place, holder.get("template")),
            controller=_controller(resource.kind, holder),
            claims=_claims(resource),
        )
    else:
        for wanted in template_paths:
            for path, found in values_at(resource.value, wanted):
                is_bare_spec = type(found) is dict and "containers" in found
                pod = _pod(resource, path, {"spec": found} if is_bare_spec else found)
                yield Source(name=name, resource=resource, pod=pod, template_path=wanted)


def _controller(kind: str, holder: Object) -> str:
    if kind in ("DaemonSet", "StatefulSet"):
        return kind
    return "Job" if holder.get("completionMode") == "Indexed" else ""


def _claims(resource: Resource) -> tuple[str, ...]:
    templates = values_at(resource.value, ("spec", "volumeClaimTemplates", "*"))
    names = {path: metadata_text(object_at(each), "name") for path, each in templates}
    for path, name in names.items():
        if not name:
            raise resource.fault(path, "it has no metadata.name")
    return tuple(names.values())


def _pod(resource: Resource, path: Steps, template: Value) -> Object:
    """Refuses what no pod could match, since the mistake would show only in the cluster."""
    spec = object_at(template, "spec")
    if not spec.get("containers"):
        raise resource.fault(path, "a pod template with `spec.containers` is required")
    if spec.get("ephemeralContainers"):
        complaint = "a pod cannot be created with these"
        raise resource.fault((*path, "spec", "ephemeralContainers"), complaint, "remove them")
    for place in unnamed_items(spec):
        raise resource.fault((*path, "spec", *place), "a list of objects with names is required")
    return object_at(template) | {"metadata": object_at(template, "metadata")}


def unnamed_items(spec: Object) -> Iterator[Steps]:
    """The lists that should hold named objects, and do not."""
    containers: list[Steps] = [("containers",), ("initContainers",)]
    for wanted in (*containers, ("volumes",), *((*each, "*", "env") for each in containers)):
        for path, items in values_at(spec, wanted):
            if items is not None and not (type(items) is list and all(map(_has_name, items))):
                yield path


def _has_name(item: Value) -> bool:
    return type(object_at(item).get("name")) is str

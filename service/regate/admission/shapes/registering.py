"""Turns manifests, and perhaps an earlier registration, into one `PodShape` constraint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from regate.admission.model.packs import read_pack, shipped_templates
from regate.admission.model.parameters import read_parameters
from regate.admission.model.rules import Toolchain
from regate.admission.model.templates import Template, read_template
from regate.admission.shapes.injection import Injection, injected
from regate.admission.shapes.paths import Steps
from regate.admission.shapes.sources import Source, sources_in
from regate.admission.shapes.variation import Variation, places
from regate.bundles import BundleError
from regate.bundles.resources import Resource
from regate.kube.objects import object_at
from regate.rego.values import Object

TOLERANCES = ("pull-secrets", "limit-range", "failed-open")

_KIND = "PodShape"
_NEW: Object = {
    "apiVersion": "constraints.gatekeeper.sh/v1beta1",
    "kind": _KIND,
    "metadata": {"name": "pod-shapes"},
    "spec": {"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}},
}


@dataclass(frozen=True, slots=True)
class Registration:
    constraint: Object
    warnings: Sequence[str]


def register(
    resources: Sequence[Resource],
    *,
    name: str | None = None,
    template_paths: Sequence[Steps] = (),
    injections: Sequence[Injection] = (),
    variations: Sequence[Variation] = (),
    tolerances: Sequence[str] = (),
) -> Registration:
    """A `PodShape` among the resources keeps its shapes and its settings. Raises `RegoError`."""
    earlier = [each for each in resources if each.kind == _KIND]
    found = {
        each: list(sources_in(each, template_paths)) for each in resources if each.kind != _KIND
    }
    sources = [replace(s, pod=injected(s.pod, injections)) for each in found.values() for s in each]
    _refuse_unused(sources, template_paths, variations)
    shapes = [shape for each in earlier for shape in _shapes_kept(each)]
    stated: set[Variation] = set()
    for source in sources:
        shapes += _shapes_of(source, variations, tolerances, stated)
    if not shapes:
        files = ", ".join(dict.fromkeys(each.file for each in resources)) or "the input"
        hint = "for a custom resource, say where its pod template is with --template-path"
        raise BundleError(files, "no Pod or workload to register", None, hint)

    constraint = _settings(earlier)
    if name:
        constraint |= {"metadata": object_at(constraint, "metadata") | {"name": name}}
    parameters = _ask("parameters", shapes=_distinct(shapes))
    warnings = [
        f"{each.file}:{each.line}: {each.kind} {each.name} is left out: use --template-path"
        for each, its_sources in found.items()
        if not its_sources and _has_containers(each)
    ]
    warnings += [
        f"--vary {each.text}: no template has this value, so check its spelling"
        for each in variations
        if each not in stated
    ]
    spec = constraint["spec"] | {"parameters": parameters}
    return Registration(constraint | {"spec": spec}, warnings)


def _refuse_unused(
    sources: Sequence[Source], template_paths: Sequence[Steps], variations: Sequence[Variation]
) -> None:
    for steps in template_paths:
        if all(source.template_path != steps for source in sources):
            option = f"--template-path {_path(steps)}"
            raise BundleError(option, "no custom resource has anything there")
    for variation in variations:
        if not any(any(places(variation, source.pod)) for source in sources):
            complaint = "no template has that container, volume or variable"
            raise BundleError(f"--vary {variation.text}", complaint)


def _shapes_of(
    source: Source,
    variations: Sequence[Variation],
    tolerances: Sequence[str],
    stated: set[Variation],
) -> Iterator[Object]:
    """Adds to `stated` the variations whose value the template has."""
    described = {"pod": source.pod, "controller": source.controller, "claims": list(source.claims)}
    if not (forms := _ask("forms(input.source)", source=described)):
        raise source.resource.fault((), "its pod template cannot be read")
    varied = {_path(steps): each for each in variations for steps in places(each, source.pod)}
    for form in forms:
        vary: Object = {}
        for tolerance in tolerances:
            vary |= _ask("tolerated(input.form, input.name)", form=form, name=tolerance)
        for path, variation in varied.items():
            _refuse_compound(variation, path, form["fields"])
            vary[path] = variation.pattern
            if path in form["fields"]:
                stated.add(variation)
        yield _shape(source.name, form, vary)


def _refuse_compound(variation: Variation, path: str, fields: Object) -> None:
    if inner := sorted(each for each in fields if each.startswith((f"{path}.", f"{path}["))):
        hint = f"name one value, such as {inner[0]}"
        raise BundleError(f"--vary {variation.text}", "it is an object or a list", None, hint)


def _shapes_kept(earlier: Resource) -> Iterator[Object]:
    given = object_at(earlier.value, "spec", "parameters")
    for shape in read_parameters(earlier, given, _pack().schema)["shapes"]:
        yield _shape(shape["name"], shape, shape["vary"])


def _settings(earlier: Sequence[Resource]) -> Object:
    """All of the constraint but its parameters."""
    if not earlier:
        return dict(_NEW)
    first, *others = (each.value["spec"] | {"parameters": None} for each in earlier)
    for resource, spec in zip(earlier[1:], others, strict=True):
        if spec != first:
            hint = "give both the same `match` and action, or keep them apart"
            raise resource.fault(("spec",), f"it differs from that in {earlier[0].file}", hint)
    return dict(earlier[0].value)


def _distinct(shapes: Sequence[Object]) -> list[Object]:
    """In an order, and with names, that do not depend on the order of the files."""
    by_digest: dict[str, Object] = {}
    for shape in sorted(shapes, key=lambda each: (each["name"], each["digest"])):
        kept = by_digest.setdefault(shape["digest"], shape)
        kept["controllers"] = sorted({*kept["controllers"], *shape["controllers"]})
    return list(by_digest.values())


def _has_containers(resource: Resource) -> bool:
    return resource.kind != "CustomResourceDefinition" and "'containers': [" in str(resource.value)


def _shape(name: str, form: Object, vary: Object) -> Any:
    return _ask("shape(input.name, input.form, input.vary)", name=name, form=form, vary=vary)


def _path(steps: Steps) -> str:
    return str(_ask("path(input.steps)", steps=list(steps)))


def _ask(expression: str, **input: Any) -> Any:
    """A value from the pack's `registration` package, or None if it is undefined."""
    rules = _pack().rules
    assert rules
    answers = rules.policy.query(
        f"answer := data.regate.pod_shape.registration.{expression}", input
    )
    return answers[0]["answer"] if answers else None


@cache
def _pack() -> Template:
    template = shipped_templates()[_KIND]
    tools = Toolchain(engine="native", builtins=(), host=None)
    return read_template(template, tools, read_pack(template))

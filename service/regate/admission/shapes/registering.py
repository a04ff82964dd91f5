"""Turns manifests, and perhaps an earlier registration, into one `PodShape` constraint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from regate.admission.model.parameters import read_parameters
from regate.admission.review.policy import AdmissionPolicy
from regate.admission.shapes.cautions import cautions
from regate.admission.shapes.drafting import Draft, drafts_of, shape_of
from regate.admission.shapes.injection import Injection, injected
from regate.admission.shapes.mutating import Mutation
from regate.admission.shapes.pack import KIND, ask, shipped_pack, written_path
from regate.admission.shapes.paths import Steps
from regate.admission.shapes.sources import Source, sources_in
from regate.admission.shapes.variation import Variation
from regate.bundles import BundleError
from regate.bundles.resources import Resource
from regate.kube.objects import object_at
from regate.rego.values import Object

TOLERANCES = ("pull-secrets", "limit-range", "failed-open")

_NEW: Object = {
    "apiVersion": "constraints.gatekeeper.sh/v1beta1",
    "kind": KIND,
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
    only_in: Sequence[str] = (),
    policy: AdmissionPolicy | None = None,
    namespace: str | None = None,
) -> Registration:
    """A `PodShape` among the resources keeps its shapes and its settings. Raises `RegoError`.

    The mutators of `policy` are applied, in `namespace` to the objects that name none.
    """
    earlier = [each for each in resources if each.kind == KIND]
    found = {
        each: list(sources_in(each, template_paths)) for each in resources if each.kind != KIND
    }
    sources = [source for each in found.values() for source in each]
    mutation = policy and Mutation(policy, resources, namespace or _home(only_in))
    if mutation:
        workloads = (mutation.of_object(each) for each in found if found[each])
        sources = [source for each in workloads for source in sources_in(each, template_paths)]
    sources = [replace(each, pod=injected(each.pod, injections)) for each in sources]
    if mutation:
        sources = [mutated for each in sources for mutated in mutation.of_pods(each)]
    drafts = [d for each in sources for d in drafts_of(each, variations, tolerances, only_in)]
    _refuse_unused(sources, template_paths, drafts, variations)
    kept = [shape for each in earlier for shape in _shapes_kept(each)]
    if not drafts and (not kept or only_in or policy):
        files = ", ".join(dict.fromkeys(each.file for each in resources)) or "the input"
        hint = "for a custom resource, say where its pod template is with --template-path"
        hint = "the options apply to new shapes only" if kept else hint
        raise BundleError(files, "no Pod or workload to register", None, hint)

    constraint = _settings(earlier)
    if name:
        constraint |= {"metadata": object_at(constraint, "metadata") | {"name": name}}
    shapes = _distinct([*kept, *(each.shape for each in drafts)])
    spec = constraint["spec"] | {"parameters": ask("registration.parameters", shapes=shapes)}
    warnings = [
        f"{each.file}:{each.line}: {each.kind} {each.name} is left out: use --template-path"
        for each, its_sources in found.items()
        if not its_sources and _has_containers(each)
    ]
    warnings += mutation.warnings() if mutation else ()
    warnings += cautions(drafts, variations, kept)
    return Registration(constraint | {"spec": spec}, list(dict.fromkeys(warnings)))


def _home(only_in: Sequence[str]) -> str:
    return next((each for each in only_in if not {"*", "?"} & {*each}), "default")


def _refuse_unused(
    sources: Sequence[Source],
    template_paths: Sequence[Steps],
    drafts: Sequence[Draft],
    variations: Sequence[Variation],
) -> None:
    for steps in template_paths:
        if all(source.template_path != steps for source in sources):
            option = f"--template-path {written_path(steps)}"
            raise BundleError(option, "no custom resource has anything there")
    for variation in variations:
        is_open_ended = drafts and variation.glob and not variation.is_required
        if not (is_open_ended or any(draft.paths[variation] for draft in drafts)):
            lacking = (
                "such an annotation" if variation.glob else "that container, volume or variable"
            )
            raise BundleError(variation.option, f"no template has {lacking}")


def _shapes_kept(earlier: Resource) -> Iterator[Object]:
    given = object_at(earlier.value, "spec", "parameters")
    for shape in read_parameters(earlier, given, shipped_pack(KIND).schema)["shapes"]:
        yield shape_of(shape["name"], shape, shape)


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

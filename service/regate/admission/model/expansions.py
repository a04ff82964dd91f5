"""ExpansionTemplates: the object that another one would create, such as a Deployment's Pod."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

import msgspec

from regate.admission.model.constraints import Action
from regate.admission.model.errors import CheckError
from regate.admission.model.fields import Fields, NonEmpty, read_spec
from regate.admission.model.matching import ExactKinds
from regate.admission.model.requests import Request
from regate.bundles.resources import Resource
from regate.kube.objects import GroupVersionKind, metadata_text, object_at
from regate.rego.errors import RegoError
from regate.rego.values import Object

EXPANSION_TEMPLATE = "ExpansionTemplate"


class _Generated(Fields, frozen=True):
    version: NonEmpty
    kind: NonEmpty
    group: str = ""


class _Spec(Fields, frozen=True):
    apply_to: Annotated[tuple[ExactKinds, ...], msgspec.Meta(min_length=1)]
    template_source: NonEmpty
    generated: _Generated = msgspec.field(name="generatedGVK")
    enforcement_action: Literal[Action, ""] = ""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Expansion:
    name: str
    resource: Resource  # its `value` is the object as written
    generators: frozenset[GroupVersionKind] = field(repr=False)
    source: tuple[str, ...]  # the path of the generated object within its generator
    generated: GroupVersionKind
    action: Action | None  # in place of each constraint's own

    def generate(self, parent: Request) -> Request:
        """The creation of the object that `parent`'s would create. Raises `CheckError`."""
        template = object_at(parent.object, *self.source[:-1]).get(self.source[-1])
        if type(template) is not dict:
            raise CheckError(f"the {parent.kind.kind} has no object at {'.'.join(self.source)}")
        metadata = object_at(template, "metadata") | _identity(parent, self.generated, template)
        stated = {"apiVersion": self.generated.api_version, "kind": self.generated.kind}
        request = Request.for_object(template | stated | {"metadata": metadata}, generated=True)
        return replace(request, parent=parent)


def _identity(parent: Request, kind: GroupVersionKind, template: Object) -> Object:
    """The name, namespace and owner that Gatekeeper makes up."""
    name = metadata_text(parent.object, "name")
    fields: Object = {"name": f"{name}-{kind.kind}".lower()}
    if parent.namespace:
        fields["namespace"] = parent.namespace
    owner = {"apiVersion": parent.kind.api_version, "kind": parent.kind.kind, "name": name}
    owners = object_at(template, "metadata").get("ownerReferences")
    owners = owners if type(owners) is list else []
    if name and not any(owner.items() <= object_at(each).items() for each in owners):
        fields["ownerReferences"] = [*owners, owner | {"uid": ""}]
    return fields


def read_expansion(resource: Resource) -> Expansion:
    spec = read_spec(resource, _Spec)
    source = tuple(spec.template_source.split("."))
    if not all(source):
        raise resource.fault(("spec", "templateSource"), "not a path such as `spec.template`")
    return Expansion(
        name=resource.name,
        resource=resource,
        generators=frozenset(kind for each in spec.apply_to for kind in each.spelled_out()),
        source=source,
        generated=GroupVersionKind(
            spec.generated.group, spec.generated.version, spec.generated.kind
        ),
        action=spec.enforcement_action or None,
    )


def cycles(expansions: Sequence[Expansion]) -> Iterator[RegoError]:
    """An error if some would expand each other's output for ever. It blames the last of them."""
    feeders = {
        each: [e for e in expansions if e.generated in each.generators] for each in expansions
    }
    try:
        TopologicalSorter(feeders).prepare()
    except CycleError as error:
        cycle: list[Expansion] = error.args[1]
        kinds = " to ".join(each.generated.kind for each in cycle)
        names = ", ".join(sorted({each.name for each in cycle}))
        complaint = f"expansion would never end: {kinds}, by {names}"
        yield max(cycle, key=expansions.index).resource.fault(("spec", "generatedGVK"), complaint)


def descendants(expansions: Sequence[Expansion]) -> dict[GroupVersionKind, set[GroupVersionKind]]:
    """For each kind of generator, every kind that comes of it, in any number of steps."""
    found: dict[GroupVersionKind, set[GroupVersionKind]] = {}
    eaters = {
        each: [e for e in expansions if each.generated in e.generators] for each in expansions
    }
    for each in TopologicalSorter(eaters).static_order():
        for kind in each.generators:
            found.setdefault(kind, set()).update({each.generated}, found.get(each.generated, ()))
    return found

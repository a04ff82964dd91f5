"""Gives each template, and each shipped pack, the definition of its constraints."""

from functools import cached_property, partial
from http import HTTPStatus

from regate.admission import AdmissionPolicy
from regate.admission.model.packs import shipped_templates
from regate.admission.model.stored import StoredResource
from regate.bundles.resources import Resource
from regate.controller.crds import CONSTRAINT_LABEL, constraint_definition, own_definitions
from regate.controller.kinds import DEFINITIONS, TEMPLATES, constraint_kind, definition_name
from regate.controller.objects import ClusterObjects, is_established
from regate.controller.writer import Writer
from regate.kube.errors import ClusterError
from regate.kube.objects import conditions_of, metadata_text, object_at
from regate.rego.values import Object, Value

_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class Definitions:
    """It deletes none. One that a template owns goes with it, by the garbage collector."""

    def __init__(self, objects: ClusterObjects) -> None:
        self.served: set[str] = set()  # the kinds whose definitions are current
        self.problems: dict[str, str] = {}  # by kind
        self._objects, self._own = objects, own_definitions()
        self._built: dict[str, tuple[Resource, Object]] = {}

    def store(self, policy: AdmissionPolicy, writer: Writer) -> None:
        for resource, definition in self._own.items():
            create = partial(writer.create_if_absent, DEFINITIONS, definition)
            subject = f"the definition of {resource.kind.kind}"
            writer.ensure(subject, True, self._objects.has(resource), create)
        stored = {metadata_text(each, "name"): each for each in self._objects.of(DEFINITIONS)}
        present = {metadata_text(each, "uid") for each in self._objects.of(TEMPLATES.resource)}
        templates = {kind: each.resource for kind, each in policy.templates.items()}
        self.served, self.problems = set(), {}
        for kind, template in (self._shipped | templates).items():
            if isinstance(template, StoredResource) and template.uid not in present:
                continue
            current = stored.get(definition_name(constraint_kind(kind).resource))
            subject = f"the definition of {kind}"
            if kind in templates and policy.templates[kind].fault:
                # A broken template's schema might drop the parameters of stored constraints.
                wanted = _owned(constraint_definition(kind, None), template)
                create = partial(writer.create_if_absent, DEFINITIONS, wanted)
                is_current = writer.ensure(subject, True, bool(current), create)
            else:
                wanted = self._definition(kind, template)
                send = partial(_send, writer, wanted)
                is_current = writer.ensure(subject, _essence(wanted), _essence(current), send)
            if problem := writer.problem(subject) or _name_conflict(current):
                self.problems[kind] = problem
            elif is_current and is_established(current):
                self.served.add(kind)
        self._built = {kind: each for kind, each in self._built.items() if kind in self.served}

    def _definition(self, kind: str, template: Resource) -> Object:
        source, built = self._built.get(kind, (None, {}))
        if source is not template:
            built = _owned(constraint_definition(kind, template.value), template)
            self._built[kind] = template, built
        return built

    @cached_property
    def _shipped(self) -> dict[str, Resource]:
        return shipped_templates()


def _owned(definition: Object, template: Resource) -> Object:
    if isinstance(template, StoredResource):
        owner = {"name": template.name, "uid": template.uid, "controller": True}
        definition["metadata"]["ownerReferences"] = [TEMPLATES.resource.whole(owner)]
    return definition


def _essence(definition: Object | None) -> Value:
    spec = object_at(definition, "spec")
    return definition and [spec["names"], spec["versions"], _owners(definition)]


def _owners(definition: Object) -> list[str]:
    return [each["uid"] for each in definition["metadata"].get("ownerReferences") or ()]


def _send(writer: Writer, wanted: Object) -> Value:
    try:
        return _essence(_put(writer, wanted))
    except ClusterError as error:
        if error.status not in _REFUSALS:
            raise
    # The API server takes fewer schemas than Regate does, which checks the parameters anyway.
    plain = constraint_definition(wanted["spec"]["names"]["kind"], None)
    spec = wanted["spec"] | {"versions": plain["spec"]["versions"]}
    return _essence(_put(writer, wanted | {"spec": spec}))


def _put(writer: Writer, wanted: Object) -> Object:
    path, spec = DEFINITIONS.path(name=wanted["metadata"]["name"]), wanted["spec"]
    if not (current := writer.client.find(path)):
        return writer.client.create(DEFINITIONS.path(), wanted)
    metadata: Object = {"labels": CONSTRAINT_LABEL}
    if _owners(current) != _owners(wanted):
        metadata["ownerReferences"] = wanted["metadata"].get("ownerReferences")
    changes = {"names": {"shortNames": None} | spec["names"], "versions": spec["versions"]}
    return writer.client.merge(path, {"metadata": metadata, "spec": changes})


def _name_conflict(definition: Object | None) -> str | None:
    for each in conditions_of(object_at(definition, "status"), "NamesAccepted"):
        if each["status"] == "False":
            return f"its definition's names are refused: {each.get('message')}"
    return None

"""Reads `Assign`, `AssignMetadata`, `ModifySet` and `AssignImage`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import msgspec

from regate.admission.model.errors import CheckError
from regate.admission.model.fields import Fields, read_fields, read_spec
from regate.admission.model.matching import ExactKinds, Match, Test
from regate.admission.model.requests import Request
from regate.admission.mutation.locations import Editor, Location, Member, parse_location
from regate.admission.mutation.placeholders import ExternalData
from regate.bundles.resources import FieldPath, Resource
from regate.kube.objects import GroupVersionKind, metadata_text
from regate.rego.errors import RegoError
from regate.rego.values import UNDEFINED, Object, Value, equal

# Takes the request and the value at the location, and gives the new value.
Change: TypeAlias = Callable[[Request, Value], Value]

_LOCATION: FieldPath = ("spec", "location")
_PARAMETERS: FieldPath = ("spec", "parameters")
_IMAGE_DOMAIN = re.compile(r"[-\w.]+(:\d+)?", re.ASCII)
_IMAGE_PATH = re.compile(r"[-a-z0-9_.]+(/[-a-z0-9_.]+)*")
_IMAGE_TAG = re.compile(r"(:\w[-\w.]{0,127})?(@[A-Za-z][-\w+.]*:[0-9A-Fa-f]{32,})?", re.ASCII)


class ApplyTo(ExactKinds, frozen=True):
    operations: tuple[Literal["CREATE", "UPDATE", "*"], ...] = ()

    def covers(self, kind: GroupVersionKind, operation: str | None = None) -> bool:
        if operation and self.operations and not {operation, "*"} & {*self.operations}:
            return False
        return (
            kind.kind in self.kinds and kind.group in self.groups and kind.version in self.versions
        )


class _Spec(Fields, frozen=True):
    location: str
    parameters: dict[str, Any]
    apply_to: tuple[ApplyTo, ...] = ()
    match: Match = Match()


class _PathTest(Fields, frozen=True):
    sub_path: str
    condition: Literal["MustExist", "MustNotExist"]


class _Tested(Fields, frozen=True, kw_only=True):
    path_tests: tuple[_PathTest, ...] = ()


class _FromMetadata(Fields, frozen=True):
    field: Literal["name", "namespace"]


class _Source(Fields, frozen=True):
    value: Any = None
    from_metadata: _FromMetadata | None = None
    external_data: ExternalData | None = None


class _Assign(_Tested, frozen=True):
    assign: _Source

    def change(self, resource: Resource, location: Location) -> Change:
        source, last = self.assign, location[-1]
        if sum(each is not None for each in msgspec.structs.astuple(source)) != 1:
            raise ValueError("set one of assign.value, assign.fromMetadata and assign.externalData")
        if isinstance(last, Member) and not (
            type(source.value) is dict and equal(source.value.get(last.key), last.value)
        ):
            raise ValueError(
                f"assign.value must be an object whose `{last.key}` is as in `location`"
            )
        if source.external_data:
            return partial(source.external_data.place, (resource.kind, resource.name))
        if source.from_metadata is None:
            return lambda _request, _old: source.value
        if source.from_metadata.field == "namespace":
            return lambda request, _old: request.namespace
        return lambda request, _old: metadata_text(request.object, "name")


class _Values(Fields, frozen=True):
    from_list: list[Any]


class _ModifySet(_Tested, frozen=True):
    values: _Values
    operation: Literal["merge", "prune"] = "merge"

    def change(self, _resource: Resource, _location: Location) -> Change:
        return self._changed

    def _changed(self, _request: Request, old: Value) -> Value:
        if old is UNDEFINED:
            if self.operation == "prune":
                return UNDEFINED
            old = []
        if type(old) is not list:
            raise CheckError("the value at its `location` is not a list")
        if self.operation == "prune":
            return [item for item in old if not _holds(self.values.from_list, item)]
        merged = list(old)
        for item in self.values.from_list:
            merged += [] if _holds(merged, item) else [item]
        return merged


class _Image(NamedTuple):
    """The parts of an image reference, as `AssignImage` divides it."""

    domain: str
    path: str
    tag: str  # with its `:` or `@`

    @classmethod
    def parse(cls, reference: str) -> Self:
        domain, slash, rest = reference.partition("/")
        if not (slash and _is_domain(domain)):
            domain, rest = "", reference
        path = re.split("[:@]", rest, maxsplit=1)[0]
        return cls(domain, path, rest[len(path) :])

    def over(self, reference: str) -> str:
        """The reference with the parts that this one has."""
        old = self.parse(reference)
        domain = self.domain or old.domain
        return f"{domain}{'/' if domain else ''}{self.path or old.path}{self.tag or old.tag}"

    def fault(self) -> str | None:
        """Why these parts are invalid, or would change the image again if applied twice."""
        if not any(self):
            return "set at least one of assignDomain, assignPath and assignTag"
        if self.domain and not (_IMAGE_DOMAIN.fullmatch(self.domain) and _is_domain(self.domain)):
            return "assignDomain must be a registry's host, such as registry.example.com:5000"
        if self.path and not _IMAGE_PATH.fullmatch(self.path):
            return "assignPath must be a repository's path, such as team/app"
        if not self.domain and self.parse(self.path).domain:
            return "assignPath starts with what would be read as a domain: set assignDomain too"
        if not _IMAGE_TAG.fullmatch(self.tag):
            return "assignTag must be a tag after `:`, or a digest after `@`"
        return None


def _is_domain(text: str) -> bool:
    return "." in text or ":" in text or text == "localhost"


class _AssignImage(_Tested, frozen=True):
    assign_domain: str = ""
    assign_path: str = ""
    assign_tag: str = ""

    def change(self, _resource: Resource, _location: Location) -> Change:
        parts = _Image(self.assign_domain, self.assign_path, self.assign_tag)
        if fault := parts.fault():
            raise ValueError(fault)

        def changed(_request: Request, old: Value) -> Value:
            reference = "" if old is UNDEFINED else old
            if type(reference) is not str:
                raise CheckError("the value at its `location` is not a string")
            return parts.over(reference)

        return changed


MUTATOR_KINDS: Mapping[str, type[_Assign | _ModifySet | _AssignImage]] = {
    "Assign": _Assign,
    "AssignImage": _AssignImage,
    "AssignMetadata": _Assign,
    "ModifySet": _ModifySet,
}


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Mutator:
    name: str
    kind: str
    resource: Resource  # its `value` is the object as written
    apply_to: tuple[ApplyTo, ...]  # empty for AssignMetadata, which applies to any kind
    match: Match = field(repr=False)
    tests: tuple[Test, ...] = field(repr=False)
    location: Location
    must_exist: Mapping[int, bool] = field(repr=False)
    change: Change = field(repr=False)
    external_data: ExternalData | None = None  # if so, `apply` leaves placeholders

    def covers_kind(self, kind: GroupVersionKind) -> bool:
        return self._applies(kind, None) and self.match.covers_kind(kind.group, kind.kind)

    def matches(self, request: Request, namespace: Callable[[], Object | None]) -> bool:
        if not self._applies(request.kind, request.operation):
            return False
        if request.old_object is not None and self.tests:
            if self.match.skip_teardown and request.is_teardown():
                return False
            request = replace(request, old_object=None)  # only the new object's labels count
        return all(test(request, namespace) for test in self.tests)

    def apply(self, request: Request) -> Object:
        editor = Editor(self.location, self.must_exist, lambda old: self.change(request, old))
        mutated: Object = editor.apply(request.object)
        return mutated

    def _applies(self, kind: GroupVersionKind, operation: str | None) -> bool:
        return not self.apply_to or any(each.covers(kind, operation) for each in self.apply_to)


def read_mutator(resource: Resource) -> Mutator:
    spec = read_spec(resource, _Spec)
    parameters = read_fields(resource, _PARAMETERS, spec.parameters, MUTATOR_KINDS[resource.kind])
    location = _location(resource, _LOCATION, spec.location)
    must_exist = _path_tests(resource, location, parameters.path_tests)
    external = parameters.assign.external_data if isinstance(parameters, _Assign) else None
    if resource.kind == "AssignMetadata":
        _check_assign_metadata(resource, spec, location)
        if external and external.data_source != "Username":
            path = (*_PARAMETERS, "assign", "externalData", "dataSource")
            raise resource.fault(path, "it must be Username, as AssignMetadata changes no value")
        must_exist = {2: False}  # it only ever adds
    else:
        _check_others(resource, spec, location)
    try:
        change = parameters.change(resource, location)
    except ValueError as error:
        raise resource.fault(_PARAMETERS, str(error)) from None
    return Mutator(
        name=resource.name,
        kind=resource.kind,
        resource=resource,
        apply_to=spec.apply_to,
        match=spec.match,
        tests=spec.match.tests(),
        location=location,
        must_exist=must_exist,
        change=change,
        external_data=external,
    )


def _holds(items: list[Value], wanted: Value) -> bool:
    return any(equal(item, wanted) for item in items)


def _location(resource: Resource, path: FieldPath, text: str) -> Location:
    try:
        return parse_location(text)
    except ValueError as error:
        raise resource.fault(path, str(error)) from None


def _path_tests(
    resource: Resource, location: Location, tests: Sequence[_PathTest]
) -> dict[int, bool]:
    conditions: set[tuple[int, bool]] = set()
    for index, test in enumerate(tests):
        path = (*_PARAMETERS, "pathTests", index, "subPath")
        prefix = _location(resource, path, test.sub_path)
        if location[: len(prefix)] != prefix:
            raise resource.fault(path, "it must be a prefix of `location`")
        conditions.add((len(prefix) - 1, test.condition == "MustExist"))
    for (above, above_exists), (below, below_exists) in product(conditions, repeat=2):
        if above <= below and below_exists and not above_exists:
            raise resource.fault((*_PARAMETERS, "pathTests"), "they can never all hold")
    return dict(conditions)


def _check_assign_metadata(resource: Resource, spec: _Spec, location: Location) -> None:
    is_entry = len(location) == 3 and isinstance(location[2], str)
    if not is_entry or location[:2] not in (("metadata", "labels"), ("metadata", "annotations")):
        hint = 'quote a key with dots or slashes: `metadata.labels."example.com/team"`'
        raise resource.fault(_LOCATION, "it must name one label or annotation", hint)
    if spec.apply_to:
        raise resource.fault(("spec", "applyTo"), "unknown field", "use `match.kinds`")
    if spec.parameters.get("pathTests"):
        raise resource.fault((*_PARAMETERS, "pathTests"), "unknown field")
    if not isinstance(spec.parameters["assign"].get("value"), str | None):
        raise resource.fault((*_PARAMETERS, "assign", "value"), "it must be a string")


def _check_others(resource: Resource, spec: _Spec, location: Location) -> None:
    if not spec.apply_to:
        raise resource.fault(("spec", "applyTo"), "at least one entry is required")
    if location[0] == "metadata":
        raise resource.fault(_LOCATION, "only AssignMetadata changes metadata")
    last, above = location[-1], location[-2] if location[1:] else None
    if isinstance(last, Member) and (last.value is None or resource.kind != "Assign"):
        raise resource.fault(_LOCATION, "it cannot end in this member of a list")
    if isinstance(above, Member) and above.key == last:
        raise resource.fault(_LOCATION, "it cannot change the key by which it finds a member")


def conflicts(mutators: Sequence[Mutator]) -> Iterator[RegoError]:
    """Mutators that disagree on what a field is. Gatekeeper would switch both off."""
    claims: dict[tuple[Any, ...], tuple[str, Mutator]] = {}
    for mutator in mutators:
        kinds = (kind for each in mutator.apply_to for kind in each.spelled_out())
        for kind, (path, shape) in product(kinds, _implied_shapes(mutator)):
            claimed, other = claims.setdefault((kind, path), (shape, mutator))
            if claimed != shape:
                complaint = (
                    f"`{path[-1]}` is {shape} here, but {claimed} in {other.kind} {other.name}"
                )
                yield mutator.resource.fault(_LOCATION, complaint)


def _implied_shapes(mutator: Mutator) -> Iterator[tuple[tuple[str, ...], str]]:
    last = {"ModifySet": "a set", "AssignImage": "a string"}.get(mutator.kind)
    path: tuple[str, ...] = ()
    for step, following in zip(mutator.location, (*mutator.location[1:], None), strict=True):
        if isinstance(step, str):
            path = (*path, step)
            if isinstance(following, Member):
                yield path, f"a list keyed by `{following.key}`"
            elif shape := last if following is None else "an object":
                yield path, shape

"""The types that `input` and `data` have in each rule, by `schemas` annotations."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from regate.rego.analysis.tree import ref_text
from regate.rego.builtins.json_schema.references import Fetch
from regate.rego.errors import TYPE_ERROR, RegoError, suggestion
from regate.rego.location import Location
from regate.rego.schemas.conversion import SchemaError, type_of_schema
from regate.rego.syntax.nodes import ROOTS, Annotation
from regate.rego.typecheck.types import ANY, Record, Type, expanded
from regate.rego.values import Object

# By what follows `schema` in an annotation. The one with no name is that of every rule's input.
SchemaSet: TypeAlias = Mapping[tuple[str, ...], Any]
Roots: TypeAlias = Mapping[str, Type]


class Declarations:
    """Without `named`, an annotation that names a schema is passed over, as in OPA.

    `origin` is the file or folder that they came from.
    """

    def __init__(self, named: SchemaSet | None, fetch: Fetch, origin: str | None = None) -> None:
        self._named, self._fetch = named, fetch
        self._label = f"{origin}: " if origin else ""
        self._types: dict[int, Type | SchemaError] = {}  # by the identity of a schema
        self.errors: list[RegoError] = []

    def everywhere(self) -> Roots:
        schema = self._named.get(()) if self._named else None
        kind = None if schema is None else self._converted(schema, self._label, None)
        return {"input": kind} if kind else {}

    def within(self, outer: Roots, blocks: Sequence[Annotation], place: Location) -> Roots:
        """A later entry overrides an earlier one. Faults are reported at `place`."""
        roots = dict(outer)
        for entry in (entry for block in blocks for entry in block.fields.get("schemas", ())):
            root, *path = entry["path"]
            if (kind := self._type(entry, place)) and root in ROOTS:
                roots[root] = _overridden(roots.get(root, ANY), path, kind)
        return roots

    def _type(self, entry: Object, place: Location) -> Type | None:
        if "definition" in entry:
            return self._converted(entry["definition"], "", place)
        if self._named is None:
            return None
        name = tuple(entry["schema"][1:])
        if (schema := self._named.get(name)) is not None:
            return self._converted(schema, f"{schema_name(name)}: ", place)
        hint = suggestion(schema_name(name), map(schema_name, self._named), cutoff=0.8)
        if () in self._named:
            hint = "only the schemas of a folder have names: give -s the folder"
        message = f"undefined schema: {schema_name(name)}"
        self.errors.append(RegoError(TYPE_ERROR, message, place, hint))
        return None

    def _converted(self, schema: Any, label: str, place: Location | None) -> Type | None:
        if id(schema) not in self._types:
            try:
                self._types[id(schema)] = type_of_schema(schema, self._fetch)
            except SchemaError as error:
                self._types[id(schema)] = error
        if isinstance(kind := self._types[id(schema)], Type):
            return kind
        self.errors.append(RegoError(TYPE_ERROR, f"{label}{kind}", place))
        return None


def schema_name(keys: Sequence[str]) -> str:
    return ref_text(["schema", *keys])


def _overridden(kind: Type, path: Sequence[str], new: Type, *, is_open: bool = True) -> Type:
    """`kind` with `new` at the path. An object that this makes is as open as the one around it."""
    if not path:
        return new
    key, *rest = path
    if not isinstance(kind, Record):
        return Record({key: _overridden(ANY, rest, new, is_open=is_open)}, is_open=is_open)
    inner = expanded(kind.fields.get(key, ANY))
    inner = _overridden(inner, rest, new, is_open=kind.is_open or key in kind.fields)
    return Record({**kind.fields, key: inner}, kind.is_open, kind.is_partial)

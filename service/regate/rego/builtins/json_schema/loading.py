"""Checking a schema as OPA does, and rewriting it into the one dialect that `matching` runs.

Each rewritten subschema is `{"typed": (types, keywords)}`, since a wrong type silences its other
keywords. A `$ref` becomes its target itself, so the result can have cycles.
"""

from typing import Any, NoReturn, TypeAlias

from regate.compat.limits import check_time
from regate.compat.numbers import INT64
from regate.rego.builtins.json_schema.formats import is_regex
from regate.rego.builtins.json_schema.references import Draft, Fetch, References, Target
from regate.rego.errors import BuiltinError
from regate.rego.values import NUMBER_TYPES, order_key

Schema: TypeAlias = dict[str, Any]
_Pending: TypeAlias = list[tuple[Schema, Target]]  # subschemas that still lack their `$ref`

_TYPES = ("array", "boolean", "integer", "number", "null", "object", "string")
# The order in which OPA reports errors.
_ORDER = """
    anyOf oneOf allOf not dependencies if
    items additionalItems minItems maxItems uniqueItems contains
    minProperties maxProperties required otherProperties propertyNames
    multipleOf maximum exclusiveMaximum minimum exclusiveMinimum
    const enum format minLength maxLength pattern properties
"""
_RANKS = {keyword: rank for rank, keyword in enumerate(_ORDER.split())}
_SCHEMA_TYPES = (dict, bool)


def load(schema: Any) -> Schema:
    references = _references(schema, None)
    return _Loader(references, references.root.draft, {}, None).subschema(schema)


def load_for_types(schema: Any, fetch: Fetch) -> Schema:
    """Leaves out `pattern`, which need not be a regex that Go can read.

    It does not recurse along `$ref`, since the schema of a large API has long chains of them.
    """
    references, loaded = _references(schema, fetch), dict[int, Schema]()
    pending: _Pending = []
    whole = _Loader(references, references.root.draft, loaded, pending).subschema(schema)
    while pending:
        holder, target = pending.pop()
        loader = _Loader(references, target.draft, loaded, pending)
        holder["$ref"] = loader.subschema(target.schema)
    return whole


def _references(schema: Any, fetch: Fetch | None) -> References:
    if type(schema) not in _SCHEMA_TYPES:
        _refuse("schema is invalid")
    return References(schema, fetch)


class _Loader:
    def __init__(
        self,
        references: References,
        draft: Draft,
        loaded: dict[int, Schema],
        pending: _Pending | None,
    ) -> None:
        self._pending = pending  # None unless it loads for types
        self._references = references
        self._draft = draft
        self._loaded = loaded  # by the identity of the original

    def subschema(self, given: Any) -> Schema:
        check_time()
        if type(given) is bool and self._draft >= Draft.SIX:
            return {} if given else {"false": True}
        if type(given) is not dict:
            _refuse("Expected: Valid Schema, given: Invalid JSON")
        if id(given) not in self._loaded:
            result = self._loaded[id(given)] = {}
            self._annotations(given)
            if _text(given, "$ref") is None:
                result["typed"] = (_types(given), self._keywords(given))
            else:
                self._refer(result, self._references.resolve(given))
        return self._loaded[id(given)]

    def _refer(self, holder: Schema, target: Target) -> None:
        if type(target.schema) not in _SCHEMA_TYPES:
            _refuse("Valid Schema must be of type object")
        if self._pending is None:
            loader = _Loader(self._references, target.draft, self._loaded, None)
            holder["$ref"] = loader.subschema(target.schema)
        else:
            self._pending.append((holder, target))

    def _annotations(self, given: Schema) -> None:
        old_id = self._draft is Draft.FOUR or (self._draft is Draft.ANY and "id" in given)
        _text(given, "id" if old_id else "$id")
        definitions = given.get("definitions", {})
        for each in definitions.values() if type(definitions) is dict else [None]:
            self._expect(each, "Array Of Schemas", "definitions")
        _text(given, "title")
        _text(given, "description")

    def _keywords(self, given: Schema) -> Schema:
        keywords = self._for_objects(given) | self._for_arrays(given) | self._for_numbers(given)
        keywords |= _sizes(given) | self._for_any(given) | self._combinations(given)
        return {key: keywords[key] for key in sorted(keywords, key=_RANKS.__getitem__)}

    def _for_objects(self, given: Schema) -> Schema:
        keywords: Schema = {}
        properties = _mapping(given, "properties", "Properties must be of type object")
        if properties:
            keywords["properties"] = {name: self.subschema(each) for name, each in properties}
        others = self._additional(given, "additionalProperties")
        complaint = _invalid_type("Valid Schema", "patternProperties")
        patterns = [
            (key if is_regex(key) else _refuse(f"Invalid regex pattern '{key}'"), self.subschema(v))
            for key, v in _mapping(given, "patternProperties", complaint)
        ]
        if patterns or others is not True:
            keywords["otherProperties"] = (patterns, others)
        if "propertyNames" in given and self._draft >= Draft.SIX:
            names = given["propertyNames"]
            keywords["propertyNames"] = self._expect(names, "Valid Schema", "patternProperties")
        if pairs := _mapping(given, "dependencies", "dependencies must be of type object"):
            keywords["dependencies"] = {name: self._dependency(each) for name, each in pairs}
        if required := _array(given, "required"):
            if any(type(name) is not str for name in required):
                _refuse(_invalid_type("string", "required"))
            keywords["required"] = _distinct(required, "required")
        return keywords

    def _dependency(self, given: Any) -> Schema | list[str]:
        if type(given) in _SCHEMA_TYPES:
            return self.subschema(given)
        if type(given) is not list or any(type(name) is not str for name in given):
            _refuse("Dependency must be of type Schema Or Array Of Strings")
        return given

    def _for_arrays(self, given: Schema) -> Schema:
        keywords: Schema = {}
        items, expected = given.get("items", []), "Valid Schema/Array Of Schemas"
        if type(items) is not list:
            keywords["items"] = self._expect(items, expected, "items")
        elif items:
            keywords["items"] = [self._expect(each, expected, "items") for each in items]
        others = self._additional(given, "additionalItems")
        if type(items) is list and items and others is not True:
            keywords["additionalItems"] = others
        if type(given.get("uniqueItems", False)) is not bool:
            _refuse("uniqueItems must be of a boolean")
        if given.get("uniqueItems"):
            keywords["uniqueItems"] = True
        if "contains" in given and self._draft >= Draft.SIX:
            keywords["contains"] = self.subschema(given["contains"])
        return keywords

    def _for_numbers(self, given: Schema) -> Schema:
        keywords: Schema = {}
        if "multipleOf" in given:
            if type(given["multipleOf"]) not in NUMBER_TYPES:
                _refuse(_invalid_type("Number", "multipleOf"))
            if given["multipleOf"] <= 0:
                _refuse("multipleOf must be strictly greater than 0")
            keywords["multipleOf"] = given["multipleOf"]
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if bound in given:
                if type(given[bound]) not in NUMBER_TYPES:
                    _refuse(f"{bound} must be of a Number")
                keywords[bound] = given[bound]
            if exclusive not in given:
                continue
            limit = given[exclusive]
            if type(limit) in NUMBER_TYPES and self._draft is not Draft.FOUR:
                keywords[exclusive] = limit
            elif type(limit) is not bool or self._draft in (Draft.SIX, Draft.SEVEN):
                expected = {Draft.FOUR: "boolean", Draft.ANY: "boolean/number"}
                _refuse(_invalid_type(expected.get(self._draft, "number"), exclusive))
            elif bound not in given:
                _refuse(f"{exclusive} cannot be used without {bound}")
            elif limit:
                keywords[exclusive] = keywords.pop(bound)
        return keywords

    def _for_any(self, given: Schema) -> Schema:
        keywords: Schema = {}
        if (pattern := _text(given, "pattern")) is not None and self._pending is None:
            if not is_regex(pattern):
                _refuse("pattern must be a valid regex")
            keywords["pattern"] = pattern
        if name := _text(given, "format"):
            keywords["format"] = name
        if "const" in given and self._draft >= Draft.SIX:
            keywords["const"] = given["const"]
        if allowed := _array(given, "enum"):
            keywords["enum"] = {order_key(each): each for each in _distinct(allowed, "enum")}
        return keywords

    def _combinations(self, given: Schema) -> Schema:
        keywords: Schema = {}
        for key in ("oneOf", "anyOf", "allOf"):
            if branches := _array(given, key):
                keywords[key] = list(map(self.subschema, branches))
        for key in ("not", "if", "then", "else") if self._draft >= Draft.SEVEN else ("not",):
            if key in given:
                if type(given[key]) not in _SCHEMA_TYPES:
                    _refuse(f"{key} must be of an object")
                keywords[key] = self.subschema(given[key])
        outcomes = keywords.pop("then", {}), keywords.pop("else", {})
        if "if" in keywords:
            keywords["if"] = (keywords["if"], *outcomes)
        return keywords

    def _additional(self, given: Schema, key: str) -> Schema | bool:
        value = given.get(key, True)
        return value if type(value) is bool else self._expect(value, "boolean/Valid Schema", key)

    def _expect(self, given: Any, expected: str, key: str) -> Schema:
        if type(given) not in _SCHEMA_TYPES:
            _refuse(_invalid_type(expected, key))
        return self.subschema(given)


def _types(given: Schema) -> list[str]:
    declared = given.get("type", [])
    names = declared if type(declared) is list else [declared]
    for index, name in enumerate(names):
        if type(name) is not str:
            _refuse(_invalid_type("type", "string/Array Of Strings"))
        if name not in _TYPES:
            _refuse(
                f"has a primitive type that is NOT VALID -- given: /{name}/ "
                f"Expected valid values are:[{' '.join(_TYPES)}]"
            )
        if name in names[:index]:
            _refuse(f"{name} type is duplicated")
    return names


def _sizes(given: Schema) -> Schema:
    keywords: Schema = {}
    for unit in ("Length", "Properties", "Items"):
        low, high = f"min{unit}", f"max{unit}"
        for key in filter(given.__contains__, (low, high)):
            size = given[key]
            if type(size) is not int or size not in INT64:
                _refuse(f"{key} must be of an integer")
            if size < 0:
                _refuse(f"{key} must be greater than or equal to 0")
            keywords[key] = size
        if unit != "Items" and high in keywords and keywords.get(low, 0) > keywords[high]:
            _refuse(f"{low} cannot be greater than {high}")
    return keywords


def _text(given: Schema, key: str) -> str | None:
    if type(given.get(key, "")) is not str:
        _refuse(_invalid_type("string", key))
    return given.get(key)


def _array(given: Schema, key: str) -> list[Any]:
    items = given.get(key, [])
    return items if type(items) is list else _refuse(f"{key} must be of an array")


def _mapping(given: Schema, key: str, complaint: str) -> list[tuple[str, Any]]:
    entries = given.get(key, {})
    return sorted(entries.items()) if type(entries) is dict else _refuse(complaint)


def _distinct(items: list[Any], key: str) -> list[Any]:
    if len(set(map(order_key, items))) < len(items):
        _refuse(f"{key} items must be unique")
    return items


def _invalid_type(expected: str, given: str) -> str:
    return f"Invalid type. Expected: {expected}, given: {given}"


def _refuse(message: str) -> NoReturn:
    raise BuiltinError(message)

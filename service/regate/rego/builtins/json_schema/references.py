"""Finding the target of a `$ref`, in the schema itself or in a standard meta-schema.

The built-ins fetch nothing: a schema from the input must not reach a host or a file.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias
from urllib.parse import clear_cache, unquote, urljoin  # type: ignore[attr-defined]

import jsonschema  # type: ignore[import-untyped, unused-ignore]

from regate.compat.json_pointer import pointer_keys
from regate.compat.limits import check_time
from regate.rego.errors import BuiltinError, unsupported
from regate.rego.values import quote

Fetch: TypeAlias = Callable[[str], Any]  # gives the document at a URL


class Draft(IntEnum):
    FOUR = 4
    SIX = 6
    SEVEN = 7
    ANY = 100  # with no `$schema`, the forms of all three are accepted


_STANDARD: dict[str, tuple[Draft, Any]] = {
    "http://json-schema.org/draft-04/schema": (Draft.FOUR, jsonschema.Draft4Validator.META_SCHEMA),
    "http://json-schema.org/draft-06/schema": (Draft.SIX, jsonschema.Draft6Validator.META_SCHEMA),
    "http://json-schema.org/draft-07/schema": (Draft.SEVEN, jsonschema.Draft7Validator.META_SCHEMA),
}
_LONGEST_CACHED_URI = 2048
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependencies")


@dataclass(frozen=True)
class Target:
    schema: Any
    draft: Draft


class References:
    def __init__(self, schema: Any, fetch: Fetch | None = None) -> None:
        self._fetch = fetch
        self._by_uri: dict[str, Target] = {}
        self._bases: dict[int, str] = {}  # by the identity of a subschema
        self.root = self._add("", Target(schema, _draft(schema)))

    def resolve(self, holder: dict[str, Any]) -> Target:
        uri = _join(self._bases.get(id(holder), ""), holder["$ref"])
        if uri in self._by_uri:
            return self._by_uri[uri]
        address, _, pointer = uri.partition("#")
        document = self._by_uri.get(address) or self._document(address)
        schema = document.schema
        for step in pointer_keys(unquote(pointer)) if pointer.startswith("/") else ():
            schema = _child(schema, step)
        return Target(schema, document.draft)

    def _document(self, address: str) -> Target:
        if address in _STANDARD:
            draft, schema = _STANDARD[address]
            return self._add(address, Target(schema, draft))
        if "://" not in address:
            raise BuiltinError(f"Reference /{address.lstrip('/')} must be canonical")
        if self._fetch:
            schema = self._fetch(address)
            return self._add(address, Target(schema, _draft(schema)))
        message = f"a JSON schema refers to {quote(address)}, which is not fetched"
        raise unsupported(message, 'copy that schema under "definitions", and refer to it there')

    def _add(self, uri: str, target: Target) -> Target:
        self._index(target.schema, uri, target.draft)
        self._by_uri[uri] = target
        return target

    def _index(self, node: Any, base: str, draft: Draft) -> None:
        check_time()
        if type(node) is list:
            for item in node:
                self._index(item, base, draft)
        if type(node) is not dict:
            return
        identifier = node.get("id", node.get("$id"))
        if type(identifier) is str:
            base = _join(base, identifier)
            if base in self._by_uri:
                raise BuiltinError(f'Reference already exists: "{base}"')
            self._by_uri[base] = Target(node, draft)
        self._bases[id(node)] = base
        for key, child in node.items():
            if key in _NAMED_SCHEMAS and type(child) is dict:
                self._index(list(child.values()), base, draft)
            elif key not in ("const", "enum"):
                self._index(child, base, draft)


def _draft(schema: Any) -> Draft:
    uri = schema.get("$schema", "") if type(schema) is dict else ""
    if type(uri) is not str:
        raise BuiltinError("$schema must be of type string")
    return _STANDARD.get(uri.removesuffix("#"), (Draft.ANY,))[0]


def _join(base: str, reference: str) -> str:
    if reference.startswith("#"):  # `urljoin` would drop a base such as `urn:a`
        return (base.partition("#")[0] + reference).removesuffix("#")
    try:
        return urljoin(base, reference).removesuffix("#")
    except ValueError as error:
        raise BuiltinError(f'parse "{reference}": {error}') from None
    finally:
        if len(base) + len(reference) > _LONGEST_CACHED_URI:
            clear_cache()  # `urllib` keeps the last 128 URIs, however long they are


def _child(node: Any, step: str) -> Any:
    if type(node) is dict:
        if step not in node:
            raise BuiltinError(f"Object has no key '{step}'")
        return node[step]
    if type(node) is not list:
        raise BuiltinError(f"Invalid token reference '{step}'")
    if not (step.isascii() and step.isdigit() and len(step) < 19):
        raise BuiltinError(f"Invalid array index '{step}'")
    if int(step) >= len(node):
        raise BuiltinError(f"Out of bound array[0,{len(node)}] index '{step}'")
    return node[int(step)]

"""A condition as JSON, in which a server sends it to the client. It holds no policy source."""

from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from regate.filters.conditions import (
    And,
    Compare,
    Defined,
    Field,
    Member,
    Not,
    Or,
    Period,
    Some,
    Substring,
    Truthy,
)
from regate.filters.filter import Filter
from regate.rego.location import NOWHERE, Location, Source

FORMAT_VERSION = 1

_NODES: dict[str, Any] = {
    "and": And,
    "or": Or,
    "not": Not,
    "some": Some,
    "defined": Defined,
    "truthy": Truthy,
    "compare": Compare,
    "member": Member,
    "substring": Substring,
    "period": Period,
    "field": Field,
}
_TAGS = {kind: tag for tag, kind in _NODES.items()}


def encode_filter(allowed: Filter, *, locations: bool = True) -> dict[str, Any]:
    document = {
        "version": FORMAT_VERSION,
        "unknowns": list(allowed.unknowns),
        "tables": list(allowed.tables),
        "condition": _encoded(allowed.condition, locations),
    }
    if allowed.mask_rule:
        document |= {"mask_rule": allowed.mask_rule, "masks": allowed.masks}
    return document


def decode_filter(document: Any, *, decision_id: str, revision: str) -> Filter:
    """Raises `ValueError` for all that this version does not understand."""
    with suppress(KeyError, TypeError):
        if document["version"] == FORMAT_VERSION:
            return Filter(
                _decoded(document["condition"]),
                unknowns=tuple(document["unknowns"]),
                tables=tuple(document["tables"]),
                mask_rule=document.get("mask_rule", ""),
                masks=document.get("masks"),
                decision_id=decision_id,
                revision=revision,
            )
    raise ValueError(f"the filter is not of format version {FORMAT_VERSION}")


def _encoded(part: Any, locations: bool) -> Any:
    if type(part) is tuple:
        return [_encoded(each, locations) for each in part]
    if type(part) is Location:
        return None if part is NOWHERE else part.as_json()
    if type(part) not in _TAGS:
        return part
    fields = (each for each in asdict(part).items() if locations or each[0] != "location")
    return {"type": _TAGS[type(part)]} | {name: _encoded(it, locations) for name, it in fields}


def _decoded(part: Any) -> Any:
    if type(part) is list:
        return tuple(map(_decoded, part))
    if type(part) is not dict:
        return part
    fields = {
        name: _location(value) if name == "location" else _decoded(value)
        for name, value in part.items()
        if name != "type"
    }
    return _NODES[part["type"]](**fields)


def _location(place: Any) -> Location:
    """In a source that is blank up to there."""
    if place is None:
        return NOWHERE
    blank = "\n" * (place["row"] - 1) + " " * (place["col"] - 1)
    return Location(Source(place["file"], blank), len(blank), len(blank))

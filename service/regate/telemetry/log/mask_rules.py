"""What `data.system.log.mask` asks for, and how that is done to a record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from regate.compat.json_pointer import unescape_key
from regate.telemetry.log.records import CALLS, pointer

_PARTS = ("input", "result", CALLS)
_REMOVED = object()


class MaskError(ValueError):
    """The rule's value is not a set of masks. The message quotes nothing of it."""


@dataclass(frozen=True, slots=True)
class Mask:
    keys: Sequence[str]
    is_upsert: bool = False
    value: Any = None


def read_masks(value: Any) -> list[Mask]:
    if type(value) is not list:
        raise MaskError("its value is not a set")
    return [_read_mask(each) for each in value]


def apply_masks(record: dict[str, Any], masks: Sequence[Mask], clean: Callable[[Any], Any]) -> None:
    """`clean` is given each new value, which the rule may have copied from an unmasked record."""
    # Items leave their arrays last of all, or removing one would shift the next out of its path.
    thinned: list[list[Any]] = []
    for mask in masks:
        if not (place := _locate(record, mask)):
            continue
        holder, key, keys = place
        if mask.is_upsert:
            holder[key] = clean(mask.value)
        elif type(holder) is list:
            holder[key] = _REMOVED
            thinned.append(holder)
        else:
            del holder[key]
        paths = record.setdefault("masked" if mask.is_upsert else "erased", [])
        paths.append(pointer(keys))
    for items in {id(each): each for each in thinned}.values():
        items[:] = [item for item in items if item is not _REMOVED]


def _read_mask(item: Any) -> Mask:
    if type(item) is str:
        return Mask(_read_path(item))
    if type(item) is not dict:
        raise MaskError("a mask is neither a path nor an object")
    if item.get("op") not in ("remove", "upsert"):
        raise MaskError('the `op` of a mask is neither "remove" nor "upsert"')
    return Mask(_read_path(item.get("path")), item["op"] == "upsert", item.get("value"))


def _read_path(path: Any) -> list[str]:
    keys = path[1:].split("/") if type(path) is str and path.startswith("/") else [""]
    if keys[0] not in _PARTS:
        raise MaskError(f"the path of a mask starts with none of /{', /'.join(_PARTS)}")
    return keys


def _locate(record: dict[str, Any], mask: Mask) -> tuple[Any, Any, list[str | int]] | None:
    """The collection and the key that a mask names, and the way there. An upsert makes its way."""
    part, *steps = mask.keys
    if part not in record or (mask.is_upsert and steps and type(record[part]) is not dict):
        return None
    holder: Any = record
    keys: list[str | int] = [part]
    for step in steps:
        key = keys[-1]
        holder = holder.setdefault(key, {}) if type(holder) is dict else holder[key]
        if type(holder) is dict:
            spellings = (
                step,
                unquote(step),
                quote(step),
                unescape_key(step),
            )
            found = next((each for each in spellings if each in holder), None)
            if found is None and not mask.is_upsert:
                return None
            keys.append(step if found is None else found)
        elif (
            type(holder) is list
            and (step := step.removeprefix("+")).isdecimal()
            and int(step[:19]) < len(holder)
        ):
            keys.append(int(step[:19]))
        else:
            return None
    return holder, keys[-1], keys

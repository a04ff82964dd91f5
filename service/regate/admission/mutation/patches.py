"""JSON Patch."""

from collections.abc import Iterator

from regate.admission.model.errors import CheckError
from regate.compat.json_pointer import escape_key
from regate.rego.builtins import json_patch
from regate.rego.errors import BuiltinError
from regate.rego.values import UNDEFINED, Object, Value, equal


def apply_patch(document: Value, operations: Value) -> Value:
    if type(operations) is not list or any(type(each) is not dict for each in operations):
        raise CheckError("its `patch` must be a list of JSON Patch operations")
    try:
        patched = json_patch.patch(document, operations)
    except BuiltinError as error:
        raise CheckError(f"its `patch` does not apply: {error}") from None
    if patched is UNDEFINED:
        raise CheckError("its `patch` does not apply")
    return patched


def patch_between(old: Value, new: Value) -> list[Object]:
    return list(_changes(old, new, ""))


def _changes(old: Value, new: Value, pointer: str) -> Iterator[Object]:
    if old is new:
        return
    if type(old) is dict and type(new) is dict:
        for key in old | new:
            path = f"{pointer}/{escape_key(key)}"
            if key not in new:
                yield {"op": "remove", "path": path}
            elif key not in old:
                yield {"op": "add", "path": path, "value": new[key]}
            else:
                yield from _changes(old[key], new[key], path)
    elif type(old) is list and type(new) is list and len(old) <= len(new):
        for index, item in enumerate(new):
            if index < len(old):
                yield from _changes(old[index], item, f"{pointer}/{index}")
            else:
                yield {"op": "add", "path": f"{pointer}/{index}", "value": item}
    elif not equal(old, new):
        yield {"op": "replace", "path": pointer, "value": new}

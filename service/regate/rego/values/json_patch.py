"""JSON Patch (RFC 6902) as `json.patch` applies it: a path may be an array, and lead into a set."""

from regate.compat.json_pointer import unescape_key
from regate.compat.limits import check_time
from regate.rego.errors import BuiltinError, OperandError
from regate.rego.values.model import Array, Object, Undefined, Value, equal, type_name
from regate.rego.values.patching import Draft, PatchError
from regate.rego.values.text import rego_text


def patch(document: Value, operations: list[Object]) -> Value | Undefined:
    for operation in operations:
        check_time()
        if type_name(operation) != "object":
            raise BuiltinError("must be an array of JSON-Patch objects")
        try:
            _apply(draft := Draft(document), operation)
        except PatchError as error:
            raise BuiltinError(str(error)) from None
        document = draft.root
    return document


def _apply(draft: Draft, operation: Object) -> None:
    name, path = _attribute(operation, "op"), _path(operation, "path")
    if name == "add":
        draft.add(path, _attribute(operation, "value"))
    elif name == "remove":
        draft.remove(path)
    elif name == "replace":
        draft.replace(path, _attribute(operation, "value"))
    elif name in ("move", "copy"):
        value = draft.get(source := _path(operation, "from"))
        if name == "move":
            draft.remove(source)
        draft.add(path, value)
    elif name != "test":
        raise BuiltinError(f"unrecognized op {rego_text(name)}")
    elif not equal(draft.get(path), _attribute(operation, "value")):
        raise BuiltinError(f"test failed: the value at {rego_text(path)} differs")


def _attribute(operation: Object, name: str) -> Value:
    if name not in operation:
        raise BuiltinError(f"missing '{name}' attribute")
    return operation[name]


def _path(operation: Object, name: str) -> Array:
    return parse_path(_attribute(operation, name))


def parse_path(path: Value) -> Array:
    """The steps of `"a/b~1c"` or of `["a", "b/c"]`."""
    kind = type_name(path)
    if kind == "array":
        return list(path)
    if kind != "string":
        expected = "one of {set, array} containing string paths or array of path segments"
        raise OperandError(2, f"must be {expected} but got {kind}")
    steps = path.lstrip("/").split("/") if path else []
    return list(map(unescape_key, steps))

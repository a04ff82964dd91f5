"""Decision paths, which are written `data.authz.allow` or `authz/allow`."""

import re
from collections.abc import Iterable, Sequence

from regate.compat.numbers import INT64
from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.syntax import parse_query
from regate.rego.syntax.nodes import Constant, Ref, Var
from regate.rego.values import Value
from regate.rego.values.json_text import json_text

_LONGEST = 4096
_INTEGER = re.compile(r"([-+]?)0*([0-9]{1,19})")


def path_keys(path: str) -> tuple[Value, ...]:
    """The keys under `data` that a path names."""
    if len(path) > _LONGEST:
        raise RegoError(PARSE_ERROR, f"a decision path has at most {_LONGEST} characters")
    if path == "data":
        return ()
    if not _is_reference(path):
        return tuple(filter(None, path.split("/")))
    expr, *others = parse_query(path)
    match expr.form:
        case Ref(head=Var(name="data"), path=steps) if not (others or expr.withs):
            keys = tuple(step.value for step in steps if isinstance(step, Constant))
            if len(keys) == len(steps):
                return keys
    hint = "write it like `data.authz.allow` or `authz/allow`"
    raise RegoError(PARSE_ERROR, f"{path!r} is not a decision path", hint=hint)


def numbered_keys(path: str) -> tuple[Value, ...] | None:
    """The keys of a path like `users/42`, with `42` as a number. None if no key is a number."""
    if _is_reference(path):
        return None
    texts = path_keys(path)
    keys = tuple(key if str(key := _opa_key(text)) == text else text for text in texts)
    return None if keys == texts else keys


def url_decision_path(segments: Sequence[str]) -> str:
    """The path that means what OPA takes a URL's unescaped segments for."""
    keys = list(map(_opa_key, segments))
    if any(type(key) is int or "/" in key for key in keys):
        return as_reference(keys)
    return "/" + "/".join(segments)


def as_reference(keys: Iterable[Value]) -> str:
    return "data" + "".join(f"[{json_text(key)}]" for key in keys)


def _opa_key(segment: str) -> Value:
    """OPA reads whatever Go's `Atoi` can as a number, `007` too."""
    found = _INTEGER.fullmatch(segment)
    return number if found and (number := int(found[1] + found[2])) in INT64 else segment


def _is_reference(path: str) -> bool:
    return path.startswith(("data.", "data["))

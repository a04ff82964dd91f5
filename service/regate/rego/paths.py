"""Decision paths, which are written `data.authz.allow` or `authz/allow`."""

from regate.rego.errors import PARSE_ERROR, RegoError
from regate.rego.syntax import parse_query
from regate.rego.syntax.nodes import Constant, Ref, Var
from regate.rego.values import Value

_LONGEST = 4096


def path_keys(path: str) -> tuple[Value, ...]:
    """The keys under `data` that a path names."""
    if len(path) > _LONGEST:
        raise RegoError(PARSE_ERROR, f"a decision path has at most {_LONGEST} characters")
    if path == "data":
        return ()
    if not path.startswith(("data.", "data[")):
        return tuple(filter(None, path.split("/")))
    expr, *others = parse_query(path)
    match expr.form:
        case Ref(head=Var(name="data"), path=steps) if not (others or expr.withs):
            keys = tuple(step.value for step in steps if isinstance(step, Constant))
            if len(keys) == len(steps):
                return keys
    hint = "write it like `data.authz.allow` or `authz/allow`"
    raise RegoError(PARSE_ERROR, f"{path!r} is not a decision path", hint=hint)

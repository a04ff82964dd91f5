"""`strings.render_template`: Go's `text/template`, over a policy's values."""

from typing import Any

from regate.compat.limits import paced
from regate.compat.template.execution import Execution
from regate.compat.template.parser import MAIN, parse
from regate.compat.template.printing import NO_VALUE, JsonNumber
from regate.rego.builtins.operands import bounded_nesting
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.values import NUMBER_TYPES, Object, Value, number_text, type_name


@builtin("strings.render_template")
def render_template(template: str, variables: Object) -> str:
    with bounded_nesting("a template"):
        dot = _as_go(variables)
        execution = Execution(template, parse(template))
        execution.include(MAIN, dot)
    return "".join(execution.output).replace(NO_VALUE, "<undefined>")


def _as_go(value: Value) -> Any:
    """OPA reads the variables' Rego text as JSON, so a set or a key of another type fails."""
    if type(value) in NUMBER_TYPES:
        return JsonNumber(number_text(value))
    if type(value) is list:
        return list(map(_as_go, paced(value)))
    if type(value) is dict:
        if any(type(key) is not str for key in value):
            raise BuiltinError("the variables must be JSON, but have a key that is not a string")
        return {key: _as_go(item) for key, item in paced(value.items())}
    if type_name(value) == "set":
        raise BuiltinError("the variables must be JSON, but contain a set")
    return value

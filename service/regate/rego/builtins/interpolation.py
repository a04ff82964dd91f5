"""What template strings and `print` become. Each operand arrives as the set of its values."""

from itertools import product

from regate.compat.limits import check_length
from regate.rego.builtins.registry import builtin
from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.location import NOWHERE, Location
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Value, rego_text, sorted_members


@builtin("internal.template_string")
def template_string(parts: Array) -> str:
    texts = []
    for part in parts:
        text, *others = _texts(part)
        if others:
            message = "template-strings must not produce multiple outputs"
            raise RegoError(EVAL_CONFLICT_ERROR, message)
        texts.append(text)
    check_length(sum(map(len, texts)))
    return "".join(texts)


@builtin("internal.print", nondeterministic=True)
def internal_print(context: Context, operands: Array) -> bool:
    return print_at(context, NOWHERE, operands)


def is_printing(context: Context) -> bool:
    return context.options.on_print is not None


def print_at(context: Context, location: Location, operands: Array) -> bool:
    if on_print := context.options.on_print:
        for texts in product(*map(_texts, operands)):
            on_print(location, " ".join(texts))
    return True


@builtin("internal.test_case")
def test_case(path: Array) -> bool:
    return True


def _texts(operand: Value) -> list[str]:
    values = sorted_members(operand) if type(operand) is frozenset else [operand]
    return [v if type(v) is str else rego_text(v) for v in values] or ["<undefined>"]

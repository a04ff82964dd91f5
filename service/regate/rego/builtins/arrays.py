"""The `array.*` built-ins."""

from regate.compat.limits import paced
from regate.rego.builtins.operands import machine_int
from regate.rego.builtins.registry import builtin
from regate.rego.runtime.context import Context
from regate.rego.values import Array, Number, type_name

# Shorter results are not worth a look at the limits.
_SMALL = 64


@builtin("array.concat")
def concatenate(context: Context, first: Array, second: Array) -> Array:
    if (size := len(first) + len(second)) > _SMALL:
        context.reserve(size)
    return first + second


@builtin("array.flatten")
def flatten(context: Context, items: Array) -> Array:
    parts = [item if type_name(item) == "array" else [item] for item in paced(items)]
    context.reserve(sum(map(len, parts)))
    return [item for part in parts for item in part]


@builtin("array.reverse")
def reverse(items: Array) -> Array:
    return items[::-1]


@builtin("array.slice")
def slice_of(items: Array, start: Number, stop: Number) -> Array:
    return items[max(machine_int(start, 2), 0) : max(machine_int(stop, 3), 0)]

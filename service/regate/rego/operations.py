"""All that generated code can reach by name, besides the rules and built-ins of its links."""

from collections import defaultdict
from collections.abc import Callable
from operator import getitem
from time import monotonic
from typing import Any

from regate.compat.errors import CompatError
from regate.rego.builtins import interpolation, sprintf
from regate.rego.errors import RegoError
from regate.rego.runtime import access, documents, indexes, overrides, sizes
from regate.rego.values import UNDEFINED, Key, Value, equal, to_key, type_name
from regate.rego.values.model import TYPE_NAMES

_PYTHON = (AttributeError, Exception, defaultdict, getitem, id, len, monotonic, set, sorted, type)
_VALUES = (*TYPE_NAMES, CompatError, Key, RegoError, equal, to_key, type_name)
_TEXT = (
    interpolation.is_printing,
    interpolation.print_at,
    sprintf.after_long_text,
    *sprintf.CONVERTERS.values(),
)
_RUNTIME = [
    function
    for module in (access, documents, indexes, overrides, sizes)
    for name, function in vars(module).items()
    if name.islower() and name[0] != "_" and getattr(function, "__module__", "") == module.__name__
]
_NAMED: list[Any] = [*_PYTHON, *_VALUES, *_TEXT, *_RUNTIME]

OPERATIONS: dict[str, Any] = {
    **{each.__name__: each for each in _NAMED},
    "UNDEFINED": UNDEFINED,
    "EMPTY": {},  # stands in for a missing object halfway down a path: nothing is found in it
}


def _regex_matcher(pattern: str) -> Callable[[str], bool]:
    from regate.compat.regex import compile_matcher

    return compile_matcher(pattern)


def _glob_matcher(pattern: str, delimiters: list[str] | None) -> Callable[[str], bool]:
    from regate.compat.glob import compile_glob
    from regate.rego.builtins.globs import checked_delimiters

    return compile_glob(pattern, checked_delimiters(delimiters))


# Each takes all operands of a built-in but the last, and gives a function of that one.
PREPARERS: dict[str, Callable[..., Callable[[Any], Value]]] = {
    "glob.match": _glob_matcher,
    "re_match": _regex_matcher,
    "regex.match": _regex_matcher,
    "sprintf": sprintf.compile_format,
}

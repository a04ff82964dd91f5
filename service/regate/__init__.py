"""Regate: Rego policies, compiled to Python."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regate.filters.filter import Filter
    from regate.filters.tables import Relation, Table
    from regate.live import LivePolicy
    from regate.net import make_host
    from regate.policy import Policy
    from regate.rego.builtins.custom import builtin, load_builtins
    from regate.rego.errors import BuiltinError, RegoError
    from regate.rego.explain.explanation import Explanation
    from regate.rego.runtime.context import Options
    from regate.rego.values import UNDEFINED

__all__ = [
    "UNDEFINED",
    "BuiltinError",
    "Explanation",
    "Filter",
    "LivePolicy",
    "Options",
    "Policy",
    "RegoError",
    "Relation",
    "Table",
    "builtin",
    "load_builtins",
    "make_host",
]

# Imported on first use, so that the client and the command line do not wait for the compiler.
_HOMES = {
    "UNDEFINED": "regate.rego.values",
    "BuiltinError": "regate.rego.errors",
    "Explanation": "regate.rego.explain.explanation",
    "Filter": "regate.filters.filter",
    "LivePolicy": "regate.live",
    "Options": "regate.rego.runtime.context",
    "Policy": "regate.policy",
    "RegoError": "regate.rego.errors",
    "Relation": "regate.filters.tables",
    "Table": "regate.filters.tables",
    "builtin": "regate.rego.builtins.custom",
    "load_builtins": "regate.rego.builtins.custom",
    "make_host": "regate.net",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__

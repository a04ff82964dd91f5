"""Regate: Rego policies, compiled to Python."""

from regate.host import make_host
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
    "Options",
    "Policy",
    "RegoError",
    "builtin",
    "load_builtins",
    "make_host",
]

"""Asks Rego itself about constants, so that a translation cannot differ on them."""

from regate.net import make_host
from regate.rego.builtins import BUILTINS
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.values import UNDEFINED, Value

_NO_DATA, _OPTIONS = Store({}, make_host()), Options()


def call_builtin(name: str, *operands: Value) -> Value:
    """`UNDEFINED` if it fails."""
    try:
        return BUILTINS[name].call(Context(UNDEFINED, _NO_DATA, _OPTIONS), *operands)
    except BuiltinError:
        return UNDEFINED

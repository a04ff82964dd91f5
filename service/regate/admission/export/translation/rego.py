"""Asks Rego itself about constants, so that a translation cannot differ on them."""

from regate.net import make_host
from regate.rego.builtins.registry import BUILTINS, CallSite
from regate.rego.location import NOWHERE
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.values import UNDEFINED, Value

_NO_DATA, _OPTIONS = Store({}, make_host()), Options()


def call_builtin(name: str, *operands: Value) -> Value:
    """`UNDEFINED` if it fails."""
    context = Context(UNDEFINED, _NO_DATA, _OPTIONS)
    return CallSite(BUILTINS[name], NOWHERE).call(context, *operands)

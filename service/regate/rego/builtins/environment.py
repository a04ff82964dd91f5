"""Built-ins that ask about the world outside the policy, or speak to it."""

from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context
from regate.rego.values import Object


@builtin("opa.runtime", nondeterministic=True)
def runtime(context: Context) -> Object:
    return context.host.runtime


@builtin("net.lookup_ip_addr", nondeterministic=True)
def lookup_ip_addr(context: Context, name: str) -> frozenset[str]:
    key = ("net.lookup_ip_addr", name)
    if key not in context.cache:
        context.before_blocking()
        try:
            context.cache[key] = frozenset(context.host.resolve(name, context.seconds_left()))
        except BuiltinError:
            context.check_time()
            raise
    addresses: frozenset[str] = context.cache[key]
    return addresses


@builtin("trace")
def trace(note: str) -> bool:
    return True

"""OPA's built-in functions, a module for each family. `registry` says how to declare one."""

from importlib import import_module
from pkgutil import iter_modules

from regate.rego.builtins.registry import BUILTINS, Builtin

for _family in iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")

__all__ = ["BUILTINS", "Builtin"]

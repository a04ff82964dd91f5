"""OPA's built-in functions, a module for each family. `registry` says how to declare one.

A family is imported when a policy that calls it is compiled.
"""

from regate.rego.builtins.registry import BUILTINS, Builtin

__all__ = ["BUILTINS", "Builtin"]

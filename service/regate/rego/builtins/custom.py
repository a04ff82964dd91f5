"""Built-ins that users write as typed Python functions."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any, TypeVar, get_type_hints

from regate.compat.limits import run_within
from regate.rego.builtins.registry import BUILTINS, Builtin, python_types
from regate.rego.catalogue import Declaration
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.runtime.context import Context
from regate.rego.values import UNDEFINED, Value, to_plain
from regate.rego.values.json_codec import DecodeError, normalise
from regate.rego.values.model import TYPE_NAMES

CUSTOM_BUILTIN_ERROR = "custom_builtin_error"
_MARK = "__regate_builtin__"

Function = TypeVar("Function", bound=Callable[..., Any])


def builtin(name: str, *, blocking: bool = False) -> Callable[[Function], Function]:
    """Makes a function callable from Rego as `name`, in the policies that it is passed to.

    Operands are checked against its annotations, and arrive as copies in plain JSON. It may
    return `UNDEFINED`. If it raises `BuiltinError` the call is undefined, and any other exception
    fails the decision. Say `blocking` if it waits, so that a server runs it on a thread.
    """

    def mark(function: Function) -> Function:
        setattr(function, _MARK, _adapt(name, function, blocking))
        return function

    return mark


def unimplemented(name: str, declaration: Declaration) -> Callable[..., Any]:
    """Another host's built-in. A policy that calls it loads, and fails once it gets there."""

    def call(*_operands: Value) -> Value:
        hint = "the capabilities only declare it: give it a Python function with --builtins"
        raise RegoError("eval_internal_error", f"unsupported built-in: {name}", hint=hint)

    setattr(call, _MARK, Builtin(name, declaration, call))
    return call


def load_builtins(modules: Iterable[str]) -> list[Callable[..., Any]]:
    """Imports the modules, and returns their functions that are marked with `builtin`."""
    functions: list[Callable[..., Any]] = []
    for name in modules:
        try:
            members = vars(import_module(name)).values()
        except Exception as error:
            message = f"cannot import {name}: {type(error).__name__}: {error}"
            raise RegoError(CUSTOM_BUILTIN_ERROR, message) from error
        marked = [
            member for member in members if inspect.isfunction(member) and hasattr(member, _MARK)
        ]
        if not marked:
            raise RegoError(CUSTOM_BUILTIN_ERROR, f"{name} has no function marked `@builtin(...)`")
        functions += marked
    return functions


def with_custom(functions: Iterable[Callable[..., Any]]) -> Mapping[str, Builtin]:
    """OPA's built-ins and these. An unmarked function goes by its Python name."""
    custom: dict[str, Builtin] = {}
    for function in dict.fromkeys(functions):
        adapted = getattr(function, _MARK, None) or _adapt(function.__name__, function, False)
        if adapted.name in BUILTINS or adapted.name in custom:
            raise RegoError(CUSTOM_BUILTIN_ERROR, f"there already is a built-in {adapted.name}")
        custom[adapted.name] = adapted
    return BUILTINS | custom if custom else BUILTINS


def _adapt(name: str, function: Callable[..., Any], blocking: bool) -> Builtin:
    parts = name.split(".")
    if not all(part.isidentifier() for part in parts) or parts[0] in ("data", "input"):
        raise RegoError(CUSTOM_BUILTIN_ERROR, f"{name!r} cannot name a built-in")
    annotations = _operand_annotations(name, function)

    def call(context: Context, *operands: Value) -> Value:
        if blocking:
            context.before_blocking()
        try:
            result = run_within(None, function, *map(to_plain, operands))
        except BuiltinError:
            raise
        except Exception as error:
            # Were this merely undefined, a bug in the function could switch a deny rule off.
            message = f"{name} raised {type(error).__name__}: {error}"
            raise RegoError(CUSTOM_BUILTIN_ERROR, message) from error
        try:
            return result if result is UNDEFINED else normalise(result)
        except DecodeError as error:
            raise RegoError(CUSTOM_BUILTIN_ERROR, f"{name} returned no JSON: {error}") from None

    return Builtin(name, Declaration("", annotations, Any, nondeterministic=True), call)


def _operand_annotations(name: str, function: Callable[..., Any]) -> tuple[Any, ...]:
    hints = get_type_hints(function)
    annotations = []
    for param in inspect.signature(function).parameters.values():
        annotation = hints.get(param.name, Any)
        is_positional = param.kind in (param.POSITIONAL_ONLY, param.POSITIONAL_OR_KEYWORD)
        if not is_positional or not set(python_types(annotation) or ()) <= _OPERAND_TYPES:
            message = f"{name}: `{param}` is no positional parameter of a JSON type"
            hint = "use str, int, float, bool, None, list, dict, a union of them, or Any"
            raise RegoError(CUSTOM_BUILTIN_ERROR, message, hint=hint)
        annotations.append(annotation)
    return tuple(annotations)


_OPERAND_TYPES = TYPE_NAMES.keys() - {frozenset}

"""Declaring built-ins. A function's signature gives its arity and its operand checks.

Annotate an operand with `str`, `bool`, `Number`, `int` (a whole number: `2.0` arrives as 2),
`Array`, `Object`, `Set`, `None`, a union of those, or `Value` for anything. Element types, as
in `list[str]`, inform the type checker only: the function checks elements itself. A first
parameter `context: Context` is no operand. Return a value or `UNDEFINED`, or raise
`BuiltinError`. An `UnsupportedError` from `compat` ends the decision.

After adding a built-in, or changing a signature, run `make stubs` to renew `rego/catalogue.py`.
"""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from importlib import import_module
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from regate.compat.errors import UnsupportedError
from regate.compat.limits import run_within
from regate.rego.catalogue import CATALOGUE, Declaration
from regate.rego.errors import BuiltinError, OperandError, RegoError
from regate.rego.location import Location
from regate.rego.runtime.context import Context
from regate.rego.values import NUMBER_TYPES, Value, type_name, whole_number
from regate.rego.values.model import TYPE_NAMES

Function = TypeVar("Function", bound=Callable[..., Any])


class Builtin:
    """Without a `function`, it takes the one of its family, once that is needed."""

    def __init__(
        self, name: str, declaration: Declaration, function: Callable[..., Value] | None = None
    ) -> None:
        self.name = name
        self.family = declaration.family
        self.operand_annotations = declaration.operands
        self.result_annotation = declaration.result
        self.arity = len(declaration.operands)
        self.nondeterministic = declaration.nondeterministic
        self.deprecated = declaration.deprecated
        self.relation = declaration.relation
        if function:
            self.function = function

    @cached_property
    def function(self) -> Callable[..., Value]:
        import_module(f"{__package__}.{self.family}")
        return DEFINITIONS[self.name][0]

    @cached_property
    def takes_context(self) -> bool:
        return Context in get_type_hints(self.function).values()

    @cached_property
    def operand_types(self) -> tuple[tuple[type, ...] | None, ...]:
        """For each operand, the exact Python types that the function takes. None for any."""
        return tuple(map(python_types, self.operand_annotations))

    def call(self, context: Context, *operands: Value) -> Value:
        """Check the operands and call the function. Generated code inlines the common case."""
        checked = [
            _check(operand, position, types)
            for position, (operand, types) in enumerate(
                zip(operands, self.operand_types, strict=True), start=1
            )
        ]
        if self.takes_context:
            checked.insert(0, context)
        try:
            return run_within(context, self.function, *checked)
        except UnsupportedError as cause:
            raise end_of_decision(cause) from None


class CallSite:
    """One call of a built-in in a policy."""

    __slots__ = ("builtin", "location")

    def __init__(self, builtin: Builtin, location: Location) -> None:
        self.builtin = builtin
        self.location = location
        _ = builtin.function  # imports its family now, so that no decision waits for that

    def call(self, context: Context, *operands: Value) -> Value:
        """The result, or `UNDEFINED` if the built-in fails."""
        around, builtin = context.options.around_nondeterministic, self.builtin
        if around and builtin.nondeterministic:
            return around(builtin.name, operands, partial(self._call, context, operands))
        return self._call(context, operands)

    def _call(self, context: Context, operands: tuple[Value, ...]) -> Value:
        try:
            return self.builtin.call(context, *operands)
        except BuiltinError as cause:
            return self.failed(context, cause)

    def failed(self, context: Context, cause: BuiltinError | UnsupportedError) -> Value:
        if isinstance(cause, UnsupportedError):
            raise end_of_decision(cause) from None
        return context.builtin_failed(cause, self.builtin.name, self.location)


def end_of_decision(cause: UnsupportedError) -> RegoError:
    """Were the call only undefined, a deny rule that holds in OPA would silently not hold."""
    return RegoError(cause.code, str(cause), hint=cause.hint)


BUILTINS = {name: Builtin(name, declaration) for name, declaration in CATALOGUE.items()}
# Each function, and its flags, of the families that have been imported.
DEFINITIONS: dict[str, tuple[Callable[..., Value], dict[str, bool]]] = {}


def builtin(name: str, **flags: bool) -> Callable[[Function], Function]:
    """The flags are those of `Declaration`."""

    def register(function: Function) -> Function:
        DEFINITIONS[name] = function, flags
        return function

    return register


def python_types(annotation: Any) -> tuple[type, ...] | None:
    """The exact types of the values that an annotation admits. None for any."""
    is_union = get_origin(annotation) in (Union, UnionType)
    types: list[type] = []
    for member in get_args(annotation) if is_union else (annotation,):
        if member is Any:
            return None
        kind = NoneType if member is None else get_origin(member) or member
        types += sorted(NUMBER_TYPES, key=str) if kind is float else [kind]
    return tuple(dict.fromkeys(types))


def wrong_type(position: int, value: Value, *expected: str) -> OperandError:
    return OperandError(position, f"must be {_choice(expected)} but got {type_name(value)}")


def wrong_element(position: int, collection: Value, element: Value, *expected: str) -> OperandError:
    outer = type_name(collection)
    wanted = f"{expected[0]}s" if len(expected) == 1 else f"(any of) {{{', '.join(expected)}}}"
    complaint = f"must be {outer} of {wanted} but got {outer} containing {type_name(element)}"
    return OperandError(position, complaint)


def _check(operand: Value, position: int, types: tuple[type, ...] | None) -> Value:
    if types is None or type(operand) in types:
        return operand
    if int in types and type(operand) in NUMBER_TYPES:
        whole = whole_number(operand)
        if whole is None:
            raise OperandError(position, "must be integer number but got floating-point number")
        return whole
    raise wrong_type(position, operand, *dict.fromkeys(TYPE_NAMES[kind] for kind in types))


def _choice(names: Iterable[str]) -> str:
    first, *others = names
    return f"one of {{{', '.join([first, *others])}}}" if others else first

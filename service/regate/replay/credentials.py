"""Lets a policy take the token out of `Bearer [masked:1]` without learning anything of it.

These string built-ins answer for a masked string when its visible part settles the answer. The
token stays `Hidden`, so all that a policy can do with it is make a call that the log has recorded.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from regate.rego.builtins import Builtin
from regate.rego.catalogue import Declaration
from regate.rego.runtime.context import Context
from regate.rego.values import Value
from regate.replay.errors import UnreliableError
from regate.replay.masked_values import Hidden, Keys
from regate.telemetry.log.records import has_placeholder

_PLACEHOLDER_START = "[masked:"
_SCALARS = frozenset({str, int})
_SEPARATORS = {"authorization": (" ",), "proxy-authorization": (" ",), "cookie": (";", "; ")}


def _visible(hidden: Hidden) -> str:
    """What comes before its first secret."""
    return (hidden.text or "").partition(_PLACEHOLDER_START)[0]


def _starts(hidden: Hidden, prefix: str) -> bool:
    visible = _visible(hidden)
    return prefix == visible or not prefix.startswith(visible)


def _splits(hidden: Hidden, separator: str) -> bool:
    """The log masks these headers piece by piece, so no secret holds the separator."""
    return separator in _SEPARATORS.get(hidden.place[-1].lower(), ())


def _cuts(hidden: Hidden, start: int, length: int) -> bool:
    return start >= 0 and start + max(length, 0) <= len(_visible(hidden))


# Whether what is visible of a string, and the other operands, settle the result.
_SETTLED: Mapping[str, Callable[..., bool]] = {
    "replace": lambda hidden, old, _: old == _visible(hidden) and _splits(hidden, old[-1:]),
    "split": _splits,
    "startswith": _starts,
    "substring": _cuts,
    "trim_prefix": _starts,
    "trim_space": lambda hidden: hidden.place[-1].lower() in _SEPARATORS,
}


def is_settled(builtin: str, operands: Sequence[Value]) -> bool:
    """Whether a call on a masked header, as it is logged, gives what it gave on the real one."""
    if builtin in _SETTLED and type(text := operands[0]) is str and has_placeholder(text):
        with suppress(AttributeError, TypeError):  # an operand of the wrong type
            return any(_SETTLED[builtin](Hidden((x,), text), *operands[1:]) for x in _SEPARATORS)
    return False


class _Discreet(Builtin):
    def call(self, context: Context, *operands: Value) -> Value:
        """Generated code comes here with any operand that is not of the usual type."""
        hidden = operands[0]
        if type(hidden) is not Hidden or hidden.text is None:
            return super().call(context, *operands)
        if not _SCALARS.issuperset(map(type, operands[1:])):
            raise UnreliableError(hidden.complaint())
        return _apply(self, hidden.place, hidden.text, *operands[1:])


@lru_cache(256, typed=True)  # most records hold the very same text
def _apply(builtin: Builtin, place: Keys, text: str, *others: Value) -> Value:
    hidden = Hidden(place, text)
    is_well_typed = all(
        type(each) in (types or ())
        for each, types in zip(others, builtin.operand_types[1:], strict=True)
    )
    if not (is_well_typed and _SETTLED[builtin.name](hidden, *others)):
        raise UnreliableError(hidden.complaint())
    return _hidden_again(builtin.function(text, *others), hidden)


def _hidden_again(result: Any, origin: Hidden) -> Value:
    if type(result) is list:
        return [_hidden_again(each, origin) for each in result]
    is_secret = type(result) is str and has_placeholder(result)
    return Hidden(origin.place, result) if is_secret else result


def with_discretion(builtins: Mapping[str, Builtin]) -> Mapping[str, Builtin]:
    """The same built-ins, of which some can take a masked string."""
    return {**builtins, **{name: _discreet(builtins[name]) for name in _SETTLED}}


def _discreet(builtin: Builtin) -> Builtin:
    # The compiler must not take the result for a real string.
    declaration = Declaration(builtin.family, builtin.operand_annotations, Any)
    return _Discreet(builtin.name, declaration, builtin.function)

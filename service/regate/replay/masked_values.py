"""Finds out whether a decision depends on what a log has masked.

Each masked value is replaced by a `Hidden`, which is no Rego value. The engine refuses to work on
such an object, so a decision that finishes has not needed it.

The engine tests for `true`, `false` and `null` by identity, which no object can notice. So unless
a hidden value is known to be none of those, the decision must also come out the same for each.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NoReturn, TypeAlias

from regate.rego.errors import ForeignValueError
from regate.rego.values import UNDEFINED, Value
from regate.replay.errors import UnreliableError
from regate.replay.outcomes import same_outcome
from regate.telemetry.log.records import has_placeholder, pointer

Keys: TypeAlias = tuple[str, ...]

OPAQUE = "[masked]"  # in an explanation, for a value that has no placeholder
_MOST_GUESSED = 3  # fields, since every combination of guesses is tried


class Hidden(Mapping[str, Value]):
    """Raises `UnreliableError` at any look. It is a mapping so that copying it does, too."""

    def __init__(self, keys: Keys, text: str | None = None) -> None:
        self.place = keys  # from the record's root
        self.text = text  # as logged, if it is a string with placeholders for its secrets

    def _refuse(self, *_: object) -> NoReturn:
        raise UnreliableError(self.complaint())

    def __getitem__(self, key: str) -> Value:
        self._refuse()

    __iter__ = __len__ = __eq__ = __ne__ = __hash__ = __str__ = _refuse
    __lt__ = __gt__ = __le__ = __ge__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):  # a library asks what kind of object this is
            raise AttributeError(name)
        self._refuse()

    def complaint(self) -> str:
        return f"the policy needs {pointer(self.place)}, which is masked"


class Missing(Hidden):
    """A document under `data` that a cluster supplies."""

    def complaint(self) -> str:
        return f"the policy needs {'.'.join(self.place)}, which no bundle holds"


class _Sieve(Hidden):
    """An object that gives up its fields one at a time, except those that are hidden."""

    def __init__(self, keys: Keys, fields: dict[str, Value]) -> None:
        super().__init__(keys)
        self._fields = fields

    def __getitem__(self, key: str) -> Value:
        value = self._fields[key]
        return value[key] if type(value) is Hidden and value.text is None else value


class Masked:
    """One part of a record, such as its input, with a `Hidden` at each masked place."""

    def __init__(self, fields: dict[str, Any], part: str, places: Sequence[Keys]) -> None:
        self._root = {part: fields[part]} if part in fields else {}
        self._part = part
        self._places: list[Keys] = []
        self._opaque: list[Keys] = []  # those of which not even the type is known
        self._erased = fields.get("erased", ())
        for keys in places if len(places) == 1 else sorted(set(places), key=len):
            self._hide((part, *keys))
        self.value: Value = self._root.get(part, UNDEFINED)

    def _hide(self, keys: Keys) -> None:
        value: Value = self._root
        for depth, key in enumerate(keys):
            if type(value) is dict and key in value:
                value = value[key]
            elif type(value) is Hidden:
                return
            elif type(value) is list and self._holds_item(value, keys[: depth + 1]):
                value = value[int(key)]
            else:  # an erased field, or else the nearest thing that the record has
                is_erased = type(value) is dict and depth == len(keys) - 1
                keys, value = keys if is_erased else keys[: depth or 1], None
                break
        if type(value) is dict and _is_secret_data(value):
            for key in filter(value.get, value):
                self._hide((*keys, key))
            return
        text = value if type(value) is str and has_placeholder(value) else None
        self._root = _with(self._root, keys, Hidden(keys, text))
        self._places.append(keys)
        if text is None and keys[-2:-1] != ("headers",):  # a header is a string
            self._opaque.append(keys)

    def _holds_item(self, array: list[Value], keys: Keys) -> bool:
        """Erasing an item moves those after it, so then nothing of the array can be trusted."""
        index = keys[-1]
        return index.isdecimal() and int(index) < len(array) and pointer(keys) not in self._erased

    def settle(self, decide: Callable[[Value], Any]) -> Any:
        """The outcome, if it is the same whatever was masked. Raises `UnreliableError`."""
        if not self._opaque:
            return self._attempt(decide, self._root)
        try:
            return self._attempt(decide, self._sieved())  # enough for most policies
        except UnreliableError:
            pass
        outcome = self._attempt(decide, self._root)
        if len(self._opaque) > _MOST_GUESSED:
            raise self._unreliable()
        for root in self._guesses():
            if not same_outcome(outcome, self._attempt(decide, root)):
                raise self._unreliable()
        return outcome

    @property
    def has_only_placeholders(self) -> bool:
        return all(_at(self._root, keys).text for keys in self._places)

    def readable(self) -> Value:
        """For an explanation, with text for each `Hidden`."""
        root = self._root
        for keys in self._places:
            root = _with(root, keys, _at(root, keys).text or OPAQUE)
        return root.get(self._part, UNDEFINED)

    def _attempt(self, decide: Callable[[Value], Any], root: Value) -> Any:
        try:
            return decide(root.get(self._part, UNDEFINED))
        except (ForeignValueError, TypeError):  # which is what a `Hidden` gets from library code
            raise self._unreliable() from None

    def _unreliable(self) -> UnreliableError:
        names = sorted(map(pointer, self._places))
        shown = " or ".join(names[:2] + ["another"] * (len(names) > 2))
        return UnreliableError(f"the policy needs {shown}, which is masked")

    def _sieved(self) -> Value:
        root = self._root
        for keys in sorted({keys[:-1] for keys in self._opaque}, key=len, reverse=True):
            if not keys or type(parent := _at(root, keys)) is not dict:
                raise self._unreliable()
            root = _with(root, keys, _Sieve(keys, parent))
        return root

    def _guesses(self) -> Iterator[Value]:
        for values in product(*map(self._candidates, self._opaque)):
            root = self._root
            for keys, value in zip(self._opaque, values, strict=True):
                root = _with(root, keys, value)
            yield root

    def _candidates(self, keys: Keys) -> list[Value]:
        # A mask rule can add a field that was not there, but erases only one that was.
        was_there = pointer(keys) in self._erased or type(_at(self._root, keys[:-1])) is list
        return [Hidden(keys), True, False, None, *([] if was_there else [UNDEFINED])]


def as_logged(value: Value) -> Value:
    """A copy with each secret's placeholder in it. Raises `UnreliableError` if one has none."""
    kind = type(value)
    if kind is dict:
        return {key: each if type(each) is str else as_logged(each) for key, each in value.items()}
    if kind is list or kind is tuple:
        return [as_logged(each) for each in value]
    if kind is Hidden and value.text is not None:
        return value.text
    if kind in (Hidden, Missing, _Sieve):
        raise UnreliableError(value.complaint())
    return value


def with_secrets_hidden(value: Value, keys: Keys) -> Value:
    """A copy with a `Hidden` for each string that holds a placeholder."""
    kind = type(value)
    if kind is dict and not any(map(has_placeholder, value)):
        return {key: with_secrets_hidden(each, keys) for key, each in value.items()}
    if kind is list:
        return [with_secrets_hidden(each, keys) for each in value]
    if kind is str:
        return Hidden(keys, value) if has_placeholder(value) else value
    if kind in (dict, frozenset):
        raise UnreliableError(Hidden(keys).complaint())
    return value


def _is_secret_data(value: dict[str, Value]) -> bool:
    """Of a Secret's data, Regate's log keeps the keys."""
    items = [each for each in value.values() if type(each) is Hidden or each]
    return bool(items) and all(type(each) is str and has_placeholder(each) for each in items)


def value_at(value: Value, keys: Keys) -> Value:
    """`UNDEFINED` if there is nothing at that place."""
    with suppress(LookupError, TypeError, ValueError):
        return _at(value, keys)
    return UNDEFINED


def _at(value: Value, keys: Keys) -> Value:
    for key in keys:
        value = value[int(key) if type(value) is list else key]
    return value


def _with(value: Value, keys: Keys, new: Value) -> Value:
    """A copy with something new at a place, or with nothing there if that is `UNDEFINED`."""
    root = holder = value.copy()
    for step in keys[:-1]:
        key = int(step) if type(holder) is list else step
        inner = holder[key] = holder[key].copy()
        holder = inner
    if new is UNDEFINED:
        del holder[keys[-1]]
    else:
        holder[int(keys[-1]) if type(holder) is list else keys[-1]] = new
    return root

"""A mutator's `location`, such as `spec.containers[name: *].image`, and editing along it."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from regate.admission.model.errors import CheckError
from regate.rego.values import UNDEFINED, Value, equal, type_name

_WORD = r"""[-\w]+|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_SEGMENT = re.compile(rf"\s*({_WORD})\s*(?:\[\s*({_WORD})\s*:\s*({_WORD}|\*)\s*\]\s*)?(\.|\Z)")
_MAX_STEPS = 100


class Member(NamedTuple):
    """The members of a list whose `key` has a value, or all of them if that is None."""

    key: str
    value: str | int | None


Location: TypeAlias = tuple[str | Member, ...]
# Takes the value at the location and gives the new one. `UNDEFINED` stands for none.
Edit: TypeAlias = Callable[[Value], Value]


def parse_location(text: str) -> Location:
    """Raises `ValueError`."""
    steps: list[str | Member] = []
    position, more = 0, True
    while more:
        if not (found := _SEGMENT.match(text, position)):
            raise ValueError(f"not a path such as `a.b[name: *].c`, from character {position + 1}")
        field, key, value, dot = found.groups()
        steps.append(_unquoted(field))
        if key:
            is_number = value.isascii() and value.isdigit()
            wanted = None if value == "*" else int(value) if is_number else _unquoted(value)
            steps.append(Member(_unquoted(key), wanted))
        position, more = found.end(), bool(dot)
    if len(steps) > _MAX_STEPS:
        raise ValueError(f"longer than {_MAX_STEPS} steps")
    return tuple(steps)


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word[0] in "\"'" else word


class Editor(NamedTuple):
    location: Location
    must_exist: Mapping[int, bool]  # the path tests, by the index of their last step
    edit: Edit

    def apply(self, obj: Value) -> Value:
        """The edited object, which is `obj` itself if nothing changes."""
        edited = self._below(obj, 0)
        return obj if edited is None else edited

    def _below(self, node: Value, depth: int) -> Value | None:
        """The node after the edit, or None if no path through it reaches the location."""
        step = self.location[depth]
        expected: Any = dict if isinstance(step, str) else list
        if node is UNDEFINED:
            node = expected()
        if type(node) is not expected:
            above = self.location[depth - 1]
            name = above if isinstance(above, str) else f"[{above.key}: ...]"
            raise CheckError(f"`{name}` is of type {type_name(node)}, unlike its `location` says")
        if isinstance(step, Member):
            return self._members(node, step, depth)
        # The API server drops a null field before admission sees it.
        old = UNDEFINED if node.get(step) is None else node[step]
        new = self._child(old, old is not UNDEFINED, depth)
        if new is None:
            return None
        return node if new is old else node | {step: new}

    def _members(self, items: list[Value], step: Member, depth: int) -> Value | None:
        chosen = [
            index
            for index, item in enumerate(items)
            if step.value is None or (type(item) is dict and equal(item.get(step.key), step.value))
        ]
        if not chosen and step.value is not None:
            added = self._child({step.key: step.value}, False, depth)
            return None if added is None else [*items, added]
        edits = {index: self._child(items[index], True, depth) for index in chosen}
        edits = {index: new for index, new in edits.items() if new is not None}
        if all(new is items[index] for index, new in edits.items()):
            return items if edits else None
        return [edits.get(index, item) for index, item in enumerate(items)]

    def _child(self, old: Value, exists: bool, depth: int) -> Value | None:
        if self.must_exist.get(depth, exists) != exists:
            return None
        if depth + 1 < len(self.location):
            return self._below(old, depth + 1)
        new = self.edit(old)
        return old if old is not UNDEFINED and equal(old, new) else new

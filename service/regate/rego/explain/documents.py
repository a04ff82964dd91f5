"""Follows a ref again: to the rules that it read, and to the place where it found nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from regate.rego.analysis.tree import Kind, RuleNode
from regate.rego.explain.conditions import value_of, variables_at
from regate.rego.explain.wording import brief, subscript
from regate.rego.runtime.access import lookup, lookup_stored, unordered_entries_of
from regate.rego.runtime.context import Context
from regate.rego.tracing.records import Frame, frame_of
from regate.rego.values import UNDEFINED, Value, from_key, to_key

_WIDEST = 100


class Place(NamedTuple):
    """A value on the way down a ref. A package also has its `node`."""

    path: str
    value: Value
    node: RuleNode | None = None
    stored: bool = False  # in base data


def data_place(context: Context, root: RuleNode) -> Place:
    return Place("data", context.store.data, root, stored=True)


class MissingKey(NamedTuple):
    """`keys[0]` is not in the place. An undefined key stands for any, as in `[_]`."""

    place: Place
    keys: Sequence[Value]


@dataclass
class RefFollower:
    """Follows refs, and gathers in `frames` the evaluations of the rules that they read.

    `called` are the frames that the expression is already known to have opened.
    """

    context: Context
    called: Sequence[Frame] = ()
    frames: list[Frame] = field(default_factory=list)

    def follow(self, start: Place, keys: Sequence[Value]) -> MissingKey | None:
        """The key at which the ref finds nothing. None if it has a value, or ends at a rule."""
        places = [start]
        for index in range(len(keys)):
            rest = keys[index:]
            below = list(islice((p for at in places for p in self._below(at, rest)), _WIDEST))
            if not below:
                return MissingKey(places[0], rest)
            places = [place for place in below if place.node or place.value is not UNDEFINED]
            if not places:
                return None
        for package in filter(None, (place.node for place in places)):
            frames = (frame_of(self.context, node) for node in package.rule_nodes())
            self.frames += islice(filter(None, frames), _WIDEST)
        return None

    def _below(self, place: Place, keys: Sequence[Value]) -> Iterable[Place]:
        rules = place.node.children if place.node else {}
        tried = [keys[0]]
        if keys[0] is UNDEFINED:
            stored = (key for key, _ in unordered_entries_of(place.value))
            tried = [*map(from_key, rules), *islice(stored, _WIDEST)]
        for key in tried:
            path = place.path + subscript(key)
            value = (lookup_stored if place.stored else lookup)(place.value, key)
            node = rules.get(to_key(key))
            if node and node.kind is not Kind.NAMESPACE:
                yield Place(path, self._rule_value(node, keys[1:]))
            elif node or value is not UNDEFINED:
                yield Place(path, value, node, place.stored)

    def _rule_value(self, node: RuleNode, keys: Sequence[Value]) -> Value:
        """As much of the value as the decision computed."""
        frame = next((frame for frame in self.called if frame.node is node), None)
        if not frame and keys and keys[0] is not UNDEFINED:
            frame = frame_of(self.context, node, keys[:1])
        if frame := frame or frame_of(self.context, node):
            self.frames.append(frame)
        if not (frame and frame.args):
            return self.context.memo.get(node.name, UNDEFINED)
        for rule in node.rules:
            run = frame.runs.get(rule.branches[0])
            if run and run.solved and len(rule.path) == 1 and not rule.contains:
                member = value_of(rule.branches[0].value, variables_at(run.solutions[0]))
                return {to_key(frame.args[0]): member}
        return UNDEFINED


class InputPaths:
    """Names a collection by its place in the input, however the policy came by it."""

    _MOST = 50_000

    def __init__(self) -> None:
        self._parents: dict[int, dict[int, tuple[Value, Value]]] = {}

    def shown(self, value: Value, input: Value) -> str:
        """A collection too large to show is better known by its path."""
        text = brief(value)
        return text if text.endswith(("]", "}")) else self.path_of(value, input) or text

    def path_of(self, value: Value, input: Value) -> str | None:
        if type(value) not in (list, dict):
            return None
        if id(input) not in self._parents:
            self._parents[id(input)] = self._parents_in(input)
        parents, path = self._parents[id(input)], ""
        while value is not input:
            if id(value) not in parents:
                return None
            value, key = parents[id(value)]
            path = subscript(key) + path
        return f"input{path}"

    def _parents_in(self, input: Value) -> dict[int, tuple[Value, Value]]:
        parents: dict[int, tuple[Value, Value]] = {}
        pending, room = [input] if type(input) in (list, dict) else [], self._MOST
        for collection in pending:
            entries = collection.items() if type(collection) is dict else enumerate(collection)
            for key, item in islice(entries, room):
                room -= 1
                if type(item) in (list, dict) and id(item) not in parents:
                    parents[id(item)] = collection, from_key(key)
                    pending.append(item)
        return parents

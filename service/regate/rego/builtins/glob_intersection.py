"""`regex.globs_match`: whether two patterns of characters, `.`, `[sets]`, `*` and `+` can meet."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from regate.compat.limits import check_time, paced
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError
from regate.rego.runtime.context import Context

_TOKEN = re.compile(
    r"(?:(?P<dot>\.)|\[(?P<set>(?:\\.|[^\\\]])*+)\]|(?P<char>\\.|[^\\\[\]*+]))(?P<repeat>[*+]?)",
    re.DOTALL,
)
_MEMBER = re.compile(r"(\\.|[^-\\])(?:-(\\.|[^-\\]))?|-", re.DOTALL)
_COMPLAINTS = {
    "]": "set-close ']' with no preceding '['",
    "[": "found [ without matching ]",
    "\\": "input ends with a \\ (escape) character",
}


class _Token(NamedTuple):
    kind: str
    ranges: frozenset[tuple[str, str]]
    repeat: str = ""

    def meets(self, other: "_Token") -> bool:
        return "dot" in (self.kind, other.kind) or any(
            low <= other_high and other_low <= high
            for low, high in paced(self.ranges)
            for other_low, other_high in paced(other.ranges)
        )


class _State(NamedTuple):
    positions: tuple[int, int]
    absorbing: int | None = None  # the side whose repeated token takes in the other's tokens
    leader: int = 0  # the side that absorbs next, if both can


@builtin("regex.globs_match")
def globs_match(context: Context, left: str, right: str) -> bool:
    globs = (_tokenise(left), _tokenise(right))
    ends = (len(globs[0]), len(globs[1]))
    pending = [_State((0, 0))]
    seen = set(pending)
    while pending:
        context.reserve(1)
        state = pending.pop()
        if state.positions == ends:
            return True
        fresh = set(_successors(globs, state)) - seen
        seen |= fresh
        pending += fresh
    return False


def _successors(globs: tuple[list[_Token], list[_Token]], state: _State) -> Iterator[_State]:
    """The moves of OPA's search. It misses some overlaps: a repeat only ends before a token of
    the other side that meets the next one, so `a*b*` does not meet `a`."""
    side = state.absorbing
    if side is None:
        first, second = state.positions
        if first == len(globs[0]) or second == len(globs[1]):
            return
        tokens = (globs[0][first], globs[1][second])
        side = state.leader if tokens[state.leader].repeat else 1 - state.leader
        if not tokens[side].repeat:
            if tokens[0].meets(tokens[1]):
                yield _State((first + 1, second + 1), leader=state.leader)
        elif tokens[side].repeat == "*":
            yield _State(state.positions, side)
        elif tokens[0].meets(tokens[1]):
            yield _State(_advance(state, 1 - side), side)
            if tokens[1 - side].repeat:
                yield _State(_advance(state, side), leader=side)
        return
    own, other = state.positions[side], state.positions[1 - side]
    repeated, *following = globs[side][own : own + 2]
    facing = globs[1 - side][other : other + 1]
    if facing and repeated.meets(facing[0]):
        yield _State(_advance(state, 1 - side), side)
    if facing[0].meets(following[0]) if facing and following else not (facing or following):
        yield _State(_advance(state, side), leader=side)


def _advance(state: _State, side: int) -> tuple[int, int]:
    first, second = state.positions
    return (first + 1, second) if side == 0 else (first, second + 1)


def _tokenise(pattern: str) -> list[_Token]:
    tokens: list[_Token] = []
    position = 0
    while position < len(pattern):
        check_time()
        found = _TOKEN.match(pattern, position)
        if not found:
            complaint = _COMPLAINTS.get(pattern[position], "flag must be preceded by a non-flag")
            raise _invalid(pattern, position, complaint)
        position = found.end()
        token = _token(found)
        if token.repeat and tokens and tokens[-1].repeat and tokens[-1][:2] == token[:2]:
            repeats = tokens.pop().repeat + token.repeat
            token = token._replace(repeat="+" if "+" in repeats else "*")
        tokens.append(token)
    return tokens


def _token(found: re.Match[str]) -> _Token:
    if found["dot"]:
        return _Token("dot", frozenset(), found["repeat"])
    if found["char"]:
        return _Token("char", frozenset([(found["char"][-1],) * 2]), found["repeat"])
    ranges = set()
    for member in _MEMBER.finditer(found["set"]):
        check_time()
        low, high = member.groups("")
        ranges.add((low[-1:], (high or low)[-1:]))
    if any(not low or high < low for low, high in ranges):
        raise _invalid(found.string, found.start(), "a range needs two ends, in order")
    return _Token("set", frozenset(ranges), found["repeat"])


def _invalid(pattern: str, position: int, complaint: str) -> BuiltinError:
    return BuiltinError(
        f"input:{pattern}, pos:{position + 1}, {complaint}: the input provided is invalid"
    )

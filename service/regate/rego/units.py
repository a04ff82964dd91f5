"""Compiled code that is not yet linked. Like the IR it is plain data, so it can be stored."""

from types import CodeType
from typing import Any, Literal, TypeAlias, final

from msgspec import Struct

from regate.rego import ir


@final
class Unit(Struct):
    """One function. It only names other rules, so a later revision can link it again."""

    code: CodeType
    constants: dict[str, Any]
    links: "dict[str, Target]"


@final
class Parts(Struct):
    """For a list of functions: the units by their place in it, and the variants of those."""

    units: dict[int, Unit]
    variants: dict[int, ir.Variant]


Target: TypeAlias = ir.RuleLink | ir.DocumentLink | ir.BuiltinLink | Unit | Parts
Listed: TypeAlias = Literal["decision", "store"] | None


class Members(Struct):
    """What is known of the members of a partial set."""

    are_plain: bool = False  # they are JSON, and nothing else holds any part of them
    sorted_by: tuple[str, ...] = ()  # if given, they are objects that differ only in these strings


class CompiledRule(Struct):
    unit: Unit
    # Given if the unit only lists the members of a partial set: how long the set is kept.
    listed: Listed
    is_quick: bool  # it reaches no built-in that can take long
    members: Members | None = None  # given if `listed` is "decision"


Rules: TypeAlias = dict[ir.RuleLink, CompiledRule]  # with all that they reach

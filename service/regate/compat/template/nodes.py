"""The syntax tree of a Go template."""

from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True, slots=True)
class Operand:
    """What `kind` and `value` denote, then a chain of fields."""

    kind: str  # constant, dot, variable, function or pipeline
    value: Any = None
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Pipeline:
    commands: list[list[Operand]]
    variables: list[str]
    assigns: bool  # `=`, where `:=` declares
    offset: int


@dataclass(frozen=True, slots=True)
class Block:
    keyword: str  # if, with or range
    pipeline: Pipeline
    body: list["Node"]
    otherwise: list["Node"]


@dataclass(frozen=True, slots=True)
class Include:
    name: str
    pipeline: Pipeline | None


@dataclass(frozen=True, slots=True)
class Jump:
    keyword: str  # break or continue


Node: TypeAlias = str | Pipeline | Block | Include | Jump

"""The choices that hold for a whole module: its keywords, and how its heads are written."""

from dataclasses import dataclass

from regate.rego.syntax import nodes
from regate.rego.syntax.cursor import KEYWORDS
from regate.rego.syntax.lexer import RESERVED_WORDS


@dataclass(frozen=True)
class Style:
    v1: bool
    keywords: frozenset[str]
    uses_if: bool
    uses_contains: bool
    dotted_heads: bool  # `p.q := 1`. Unless some head needs dots, OPA writes `p["q"] := 1`
    keywords_in_refs: bool = True  # whether `input.if` may stay as it is


def style_of(
    version: nodes.RegoVersion,
    rules: tuple[nodes.Rule, ...] = (),
    imports: tuple[nodes.Import, ...] = (),
) -> Style:
    paths = {each.path for each in imports}
    words = {path[2] for path in paths if path[0] == "future" and len(path) == 3}
    has_all = version == 1 or not paths.isdisjoint([nodes.FUTURE_KEYWORDS, nodes.REGO_V1])
    return Style(
        v1=version == 1,
        keywords=KEYWORDS if version == 1 else RESERVED_WORDS | words,
        uses_if=has_all or "if" in words,
        uses_contains=has_all or "contains" in words,
        dotted_heads=any(len(rule.path) + rule.contains > 1 for rule in rules),
    )

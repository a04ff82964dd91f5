"""The imports that a printed module has: those that switch keywords on depend on its version."""

from typing import Literal, NamedTuple, TypeAlias

from regate.rego.location import NOWHERE
from regate.rego.syntax import nodes
from regate.rego.syntax.nodes import FUTURE_KEYWORDS, REGO_V1
from regate.rego.syntax.printer.layout import Layout
from regate.rego.syntax.printer.operators import mark_of
from regate.rego.syntax.tree import walk

Target: TypeAlias = Literal["v0", "v1", "v0-v1"]  # the last is read by both versions


class PlacedImport(NamedTuple):
    row: int
    statement: nodes.Import


def imports_for(
    module: nodes.Module, layout: Layout, target: Target, *, drop_v0_imports: bool = False
) -> list[PlacedImport]:
    imports = [PlacedImport(layout.row_at(each.location), each) for each in module.imports]
    if target == "v1" and drop_v0_imports:
        imports = [each for each in imports if each.statement.path != REGO_V1]
    elif target == "v0-v1":
        _ensure(imports, REGO_V1)
    has_rego_v1 = any(each.statement.path == REGO_V1 for each in imports)
    if has_rego_v1 or (drop_v0_imports and target != "v0"):
        imports = [each for each in imports if each.statement.path[0] != "future"]
    for word in _keywords_used(module):
        if word == "not":
            _ensure(imports, (*FUTURE_KEYWORDS, word))
        elif target == "v0" and not has_rego_v1:
            _ensure(imports, (*FUTURE_KEYWORDS, word), FUTURE_KEYWORDS, (*FUTURE_KEYWORDS, "every"))
    # OPA may put a new import below a rule that needs it.
    limit = layout.row_at(module.rules[0].location) if module.rules else None
    return [
        each._replace(row=min(each.row, limit or each.row))
        if each.statement.location is NOWHERE
        else each
        for each in imports
    ]


def _ensure(imports: list[PlacedImport], path: tuple[str, ...], *instead: tuple[str, ...]) -> None:
    """A new import goes below the last of its kind, or else first."""
    if not any(each.statement.path in (path, *instead) for each in imports):
        rows = [row for row, each in imports if each.path[0] in ("future", "rego")]
        imports.append(PlacedImport(max(rows, default=0) + 1, nodes.Import(path, None, NOWHERE)))


def _keywords_used(module: nodes.Module) -> list[str]:
    words = set()
    for node in walk(module.rules):
        if type(node) is nodes.NotBody:
            words.add("not")
        elif type(node) is nodes.Every:
            words.add("every")
        elif type(node) is nodes.SomeIn or (type(node) is nodes.Call and mark_of(node) == "in"):
            words.add("in")
        elif type(node) is nodes.Rule and node.contains and node.path:
            words.add("contains")
    return sorted(words)

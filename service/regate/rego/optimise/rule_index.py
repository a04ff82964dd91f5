"""Runs only those definitions of a rule that can hold.

Each definition becomes a function of its own, and tables keyed on their guards pick the
candidates. A rule with very many definitions is split even without an index, since CPython
compiles a function in one piece, during which no decision can run.
"""

from regate.rego import ir
from regate.rego.ir.walk import all_steps, drop_needless_conflict_check, free_locals
from regate.rego.optimise.facts import Facts
from regate.rego.optimise.guards import Guards, guards_of
from regate.rego.optimise.index_tables import index_tables

_WORTH_INDEXING = 20
_WORTH_SPLITTING = 32


def split_definitions(procedure: ir.Procedure, facts: Facts | None) -> None:
    """Without facts, makes no index."""
    steps = all_steps([procedure.result])
    large = [s for s in steps if type(s) is ir.Collect and len(s.bodies) >= _WORTH_INDEXING]
    for collect in large:
        context = procedure.context
        given = [local for local in free_locals([collect]) if local is not context]
        guards = [guards_of(body, context, given, facts.acting) for body in collect.bodies if facts]
        if sum(map(bool, guards)) >= _WORTH_INDEXING or len(collect.bodies) >= _WORTH_SPLITTING:
            # A default has no steps, and is quicker left where it is.
            has_default = collect.kind == "first" and len(collect.bodies[-1]) == 1
            default = [collect.bodies.pop()] if has_default else []
            _split(procedure, collect, (context, *given), guards[: len(collect.bodies)])
            collect.bodies += default


def _split(
    procedure: ir.Procedure, collect: ir.Collect, params: tuple[ir.Local, ...], guards: list[Guards]
) -> None:
    at = collect.location
    parts = ir.PartsLink([_part(procedure.name, params, collect, body) for body in collect.bodies])
    part, result = ir.Local("definition"), ir.Local()
    is_value = collect.kind in ("single", "first")
    body: list[ir.Step] = [ir.Scan(at, None, part, parts, listed=True)]
    if tables := index_tables(guards):
        filed = {n for table in tables for found in table.entries.values() for n in found}
        always = tuple(n for n in range(len(guards)) if n not in filed)
        selector = ir.SelectorLink(f"{procedure.name} index", params, len(guards), always, tables)
        runs_once = is_value and len(procedure.params) == 1 and collect is procedure.result
        candidates, number = ir.Local("candidates"), ir.Local("number")
        body = [
            ir.Invoke(at, candidates, selector, params, partial=False),
            ir.Scan(at, None, number, candidates, listed=True, counted=not runs_once),
            ir.Invoke(at, part, ir.Runtime("getitem"), (parts, number), partial=False),
        ]
    body.append(ir.Invoke(at, result, part, params, partial=is_value))
    key, item = ir.Local("key") if collect.kind == "object" else None, ir.Local()
    if not is_value:
        body.append(ir.Scan(at, key, item, result, listed=True))
    collect.bodies = [[*body, ir.Emit(at, result if is_value else item, key)]]


def _part(
    name: str, params: tuple[ir.Local, ...], whole: ir.Collect, body: list[ir.Step]
) -> ir.Procedure:
    """Returns one definition's value, or the list of what it adds to a collection."""
    *steps, emit = body
    assert isinstance(emit, ir.Emit)
    if emit.key is not None:
        pair = ir.Build(emit.location, ir.Local(), list, (emit.key, emit.value))
        body = [*steps, pair, ir.Emit(emit.location, pair.target)]
    kind = whole.kind if whole.kind in ("single", "first") else "array"
    result = ir.Collect(emit.location, ir.Local(), kind, [body], whole.conflict)
    drop_needless_conflict_check(result)
    return ir.Procedure(name, params, result)

"""Runs only those definitions of a rule that can hold.

Each definition becomes a function of its own, and a tree keyed on their guards picks the
candidates. A rule with very many definitions is split even without an index, since CPython
compiles a function in one piece, during which no decision can run.
"""

from collections import defaultdict
from collections.abc import Sequence

from regate.rego.optimise.facts import Facts
from regate.rego.optimise.guards import Guard, Probe, guards_of
from regate.rego.optimise.plans import all_steps, free_locals
from regate.rego.planning.steps import (
    Build,
    Collect,
    Const,
    Emit,
    Invoke,
    Local,
    Operand,
    PartsLink,
    Procedure,
    Scan,
    Step,
)
from regate.rego.runtime.indexes import Branch, RuleIndex
from regate.rego.values import to_key

_FEW = 3  # definitions that are quicker to run than to index
_WORTH_INDEXING = 20
_WORTH_SPLITTING = 32

Question = tuple[Probe, bool]  # where to look, and whether for a prefix
Guards = dict[Question, Guard]


def split_definitions(procedure: Procedure, facts: Facts | None) -> None:
    """Without facts, makes no index."""
    steps = all_steps([procedure.result])
    large = [s for s in steps if type(s) is Collect and len(s.bodies) >= _WORTH_INDEXING]
    for collect in large:
        context = procedure.context
        given = [local for local in free_locals([collect]) if local is not context]
        found = [guards_of(body, context, given, facts.acting) for body in collect.bodies if facts]
        guards = [{(guard.probe, guard.is_prefix): guard for guard in each} for each in found]
        if sum(map(bool, guards)) >= _WORTH_INDEXING or len(collect.bodies) >= _WORTH_SPLITTING:
            # A default has no steps, and is quicker left where it is.
            has_default = collect.kind == "first" and len(collect.bodies[-1]) == 1
            default = [collect.bodies.pop()] if has_default else []
            _split(procedure, collect, (context, *given), guards)
            collect.bodies += default


def _split(
    procedure: Procedure, collect: Collect, params: tuple[Local, ...], guards: list[Guards]
) -> None:
    at = collect.location
    parts = PartsLink([_part(procedure.name, params, collect, body) for body in collect.bodies])
    origins: dict[Operand, int] = {}
    numbers = list(range(len(collect.bodies)))
    tree = _tree(numbers, guards, origins, frozenset()) if guards else RuleIndex(numbers, [])
    candidates, part, result = Local("candidates"), Local("definition"), Local()
    is_value = collect.kind in ("single", "first")
    args = (procedure.context, parts, *origins)
    body: list[Step] = [
        Invoke(at, candidates, Const(tree.select), args, partial=False),
        Scan(at, None, part, candidates, listed=True),
        Invoke(at, result, part, params, partial=is_value),
    ]
    key, item = Local("key") if collect.kind == "object" else None, Local()
    if not is_value:
        body.append(Scan(at, key, item, result, listed=True))
    collect.bodies = [[*body, Emit(at, result if is_value else item, key)]]


def _part(name: str, params: tuple[Local, ...], whole: Collect, body: list[Step]) -> Procedure:
    """Returns one definition's value, or the list of what it adds to a collection."""
    *steps, emit = body
    assert isinstance(emit, Emit)
    if emit.key is not None:
        pair = Build(emit.location, Local(), list, (emit.key, emit.value))
        body = [*steps, pair, Emit(emit.location, pair.target)]
    kind = whole.kind if whole.kind in ("single", "first") else "array"
    return Procedure(name, params, Collect(emit.location, Local(), kind, [body], whole.conflict))


def _tree(
    numbers: list[int],
    guards: Sequence[Guards],
    origins: dict[Operand, int],
    asked: frozenset[Question],
) -> RuleIndex:
    """Files each definition under the most telling question that it answers, and so on down."""
    answers: dict[Question, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number in numbers if len(numbers) > _FEW else ():
        for question, guard in guards[number].items():
            for value in guard.values if question not in asked else ():
                answers[question][to_key(value)].append(number)
    branches, unfiled = [], set(numbers)
    for question in sorted(answers, key=lambda each: -len(answers[each])):
        groups = {key: [n for n in ns if n in unfiled] for key, ns in answers[question].items()}
        filed = {number for group in groups.values() for number in group}
        if len(filed) < 2:
            continue
        unfiled -= filed
        # Alternatives file a definition more than once, which must not multiply level by level.
        goes_deeper = sum(map(len, groups.values())) <= 2 * len(filed) and len(asked) < 6
        children = {
            key: _tree(group, guards, origins, asked | {question})
            if goes_deeper
            else RuleIndex(group, [])
            for key, group in groups.items()
            if group
        }
        (origin, keys), is_prefix = question
        lengths = sorted({len(str(key)) for key in children}) if is_prefix else None
        branches.append(Branch(origins.setdefault(origin, len(origins)), keys, lengths, children))
    return RuleIndex(sorted(unfiled), branches)

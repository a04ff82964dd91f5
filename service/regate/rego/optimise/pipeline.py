"""The optimisation passes, in order. Each rewrites a procedure in place."""

from collections import Counter
from collections.abc import Mapping

from regate.rego import ir
from regate.rego.analysis.tree import Path
from regate.rego.ir.walk import all_bodies, all_steps, locals_read, part_links, parts_of
from regate.rego.optimise.caching import keep_for_the_revision, remember_costly_calls
from regate.rego.optimise.calls import SmallFunction, inline_calls
from regate.rego.optimise.conditions import merge_conditions
from regate.rego.optimise.constants import prepare_constants
from regate.rego.optimise.facts import Facts
from regate.rego.optimise.flatten import flatten
from regate.rego.optimise.formats import inline_formats
from regate.rego.optimise.inference import infer_types
from regate.rego.optimise.loops import drop_unread_keys, skip_sorting
from regate.rego.optimise.prefixes import share_prefixes
from regate.rego.optimise.repeats import skip_repeats
from regate.rego.optimise.rule_index import split_definitions
from regate.rego.optimise.scan_index import index_scans
from regate.rego.optimise.sets import list_members, scan_listed_members
from regate.rego.optimise.sharing import share_lookups, shorten_paths
from regate.rego.optimise.variants import share_code


def optimise(
    procedure: ir.Procedure, path: Path | None, facts: Facts, small: Mapping[Path, SmallFunction]
) -> None:
    """`path` is that of the rule, if the procedure is one. `small` has the functions to inline."""
    flatten(procedure)
    share_lookups(procedure)
    steps = all_steps([procedure.result])
    for step in steps:
        if type(step) is ir.Apply:
            prepare_constants(step)
            step.inline = True
    infer_types(steps)
    keep_for_the_revision(procedure, path, facts)
    remember_costly_calls(procedure, path, facts)
    if ir.Scan in map(type, steps):
        drop_unread_keys(steps)
        if not facts.prints:  # or the order of the lines printed would change
            skip_sorting(steps)
        index_scans(procedure, facts, is_rule=path is not None)
        if not facts.prints:
            skip_repeats(procedure, facts)
        scan_listed_members(procedure, facts)
    list_members(procedure)
    split_definitions(procedure, facts)
    # The passes above decide what may be skipped, so they must see each call as it is written.
    inline_calls(procedure, steps, small)
    _shorten_code(procedure)


def _shorten_code(procedure: ir.Procedure) -> None:
    bodies = all_bodies(procedure.result)
    steps = [step for body in bodies for step in body]
    if not {ir.Holds, ir.Apply}.isdisjoint(map(type, steps)):
        readers = Counter[ir.Operand](locals_read(steps))
        merge_conditions(bodies, readers)
        inline_formats(bodies, readers)
    for body in procedure.result.bodies:
        shorten_paths(body, {})
    share_prefixes(procedure)
    if links := part_links(steps):
        for part in parts_of(steps):
            _shorten_code(part)
        for link in links:
            if isinstance(link, ir.PartsLink):
                share_code(link)

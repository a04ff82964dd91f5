"""The optimisation passes, in order. Each rewrites a procedure in place."""

from collections.abc import Mapping

from regate.rego.analysis.tree import Path
from regate.rego.optimise.caching import keep_for_the_revision, remember_costly_calls
from regate.rego.optimise.calls import inline_calls
from regate.rego.optimise.conditions import merge_conditions
from regate.rego.optimise.constants import prepare_constants
from regate.rego.optimise.facts import Facts
from regate.rego.optimise.flatten import flatten
from regate.rego.optimise.formats import inline_formats
from regate.rego.optimise.inference import infer_types
from regate.rego.optimise.inlining import inline_builtins
from regate.rego.optimise.loops import drop_unread_keys, skip_sorting
from regate.rego.optimise.plans import parts_of
from regate.rego.optimise.prefixes import share_prefixes
from regate.rego.optimise.repeats import skip_repeats
from regate.rego.optimise.rule_index import split_definitions
from regate.rego.optimise.scan_index import index_scans
from regate.rego.optimise.sets import list_members, scan_listed_members
from regate.rego.optimise.sharing import share_lookups
from regate.rego.optimise.variants import share_code
from regate.rego.planning.steps import Procedure


def optimise(
    procedure: Procedure, path: Path | None, facts: Facts, small: Mapping[Path, Procedure]
) -> None:
    """`path` is that of the rule, if the procedure is one. `small` has the functions to inline."""
    flatten(procedure)
    share_lookups(procedure)
    prepare_constants(procedure)
    infer_types(procedure)
    inline_builtins(procedure)
    drop_unread_keys(procedure)
    keep_for_the_revision(procedure, path, facts)
    if not facts.prints:  # or the order of the lines printed would change
        skip_sorting(procedure)
    remember_costly_calls(procedure, path, facts)
    index_scans(procedure, facts, is_rule=path is not None)
    if not facts.prints:
        skip_repeats(procedure, facts)
    scan_listed_members(procedure, facts)
    list_members(procedure)
    split_definitions(procedure, facts)
    # The passes above decide what may be skipped, so they must see each call as it is written.
    inline_calls(procedure, small)
    _shorten_code(procedure)


def _shorten_code(procedure: Procedure) -> None:
    merge_conditions(procedure)
    inline_formats(procedure)
    share_prefixes(procedure)
    for part in parts_of(procedure):
        _shorten_code(part)
    share_code(procedure)

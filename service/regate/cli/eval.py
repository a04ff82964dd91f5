"""`regate eval`: answer one query."""

import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

from regate.cli.loading import read_query
from regate.cli.measures import Measures, measure_options
from regate.cli.options import (
    LONGEST_WAIT,
    Duration,
    OpaCommand,
    idle_option,
    query_options,
    read_speed_option,
    strict_option,
    wrong_usage,
)
from regate.cli.output import exit_on_error, show, show_warnings
from regate.cli.partial import asked_partial, partial_options, show_residual
from regate.cli.policy_flags import PolicyFlags, policy_options
from regate.cli.results import FORMATS, show_results
from regate.policy import Policy
from regate.rego.analysis.omissions import withheld_from_query
from regate.rego.errors import RegoError
from regate.rego.paths import as_reference, numbered_keys, path_keys
from regate.rego.runtime.context import Options

_FORMATS = (*FORMATS, "source")
_FAILED, _ERROR = 1, 2
# As Rego, `authz/allow` could only divide one unbound variable by another.
_DECISION_PATH = re.compile(r"/?(?!(?:data|input)/)[A-Za-z_][\w-]*(?:/[\w-]+)+", re.ASCII)


@click.command("eval", cls=OpaCommand)
@query_options
@click.option(
    "-f", "--format", "form", type=click.Choice(_FORMATS), default="json", help="Default: json."
)
@click.option("--fail", is_flag=True, help="Exit with 1 if the query is undefined.")
@click.option("--fail-defined", is_flag=True, help="Exit with 1 if the query is defined.")
@click.option("--strict-builtin-errors", is_flag=True, help="Stop at a built-in's first error.")
@click.option("--show-builtin-errors", is_flag=True, help="Report built-ins' errors, and go on.")
@click.option("--timeout", type=Duration(), default=0, help="Stop after this long, such as 5s.")
@click.option("--plan", is_flag=True, help="Print how the query is compiled, and do not run it.")
@partial_options
@idle_option("-O", "--optimize", why="Regate optimises every policy", is_flag=False)
@idle_option("-e", "--entrypoint", why="Regate optimises every policy", is_flag=False)
@idle_option("--pretty-limit", why="no value is shortened", is_flag=False)
@idle_option("--var-values", why="with --format json, a trace has the variables' values")
@read_speed_option
@strict_option
@measure_options
@policy_options
def evaluate(
    *,
    query: str | None,
    paths: tuple[str, ...],
    bundles: tuple[str, ...],
    input_file: str | None,
    stdin_input: bool,
    stdin_query: bool,
    form: str,
    fail: bool,
    fail_defined: bool,
    package: str | None,
    imports: tuple[str, ...],
    strict_builtin_errors: bool,
    show_builtin_errors: bool,
    timeout: float,
    plan: bool,
    measures: Measures,
    strict: bool,
    flags: PolicyFlags,
    **partial_flags: Any,
) -> None:
    """Evaluate a Rego query.

    \b
        regate eval -b bundle -i input.json data.authz.allow

    Exits with 2 on an error.
    """
    partial = asked_partial(form, **partial_flags)
    for wrong, advice in (
        (fail and fail_defined, "specify --fail or --fail-defined but not both"),
        (partial and plan, "specify --partial or --plan but not both"),
        ((partial or plan) and measures, "--partial and --plan take no flags that measure"),
    ):
        if wrong:
            raise wrong_usage(advice)
    with exit_on_error(_ERROR):
        query, document = read_query(query, stdin_query, input_file, stdin_input)

    if partial and "input" in partial["unknowns"] and (input_file or stdin_input):
        show("warning: the input has no effect, as all of it is unknown: see --unknowns", err=True)
    if measures.has_report and form not in ("json", "discard", "pretty"):
        show(f"warning: --format {form} shows no trace, metrics, profile or coverage", err=True)
    builtin_errors: list[RegoError] = []
    options = Options(
        timeout=min(timeout or LONGEST_WAIT, LONGEST_WAIT),
        strict_builtin_errors=strict_builtin_errors,
        on_print=lambda _, text: show(text, err=True),
        on_builtin_error=builtin_errors.append if show_builtin_errors else None,
    )
    try:
        text = query if package or imports else _as_query(query)
        policy = flags.policy(
            flags.sources(paths, bundles), (text, package, imports), strict=strict
        )
        if plan:
            show(policy.plan(text, package=package, imports=imports))
            return
        if partial:
            partial.update({"package": package, "imports": imports})
            residual = policy.partial_rego(
                text, document, lambda rego: rego, options=options, **partial
            )
        else:
            solutions, measured = measures.solve(
                policy, text, document, package=package, imports=imports, options=options
            )
        if "opa.runtime" in text:
            show_warnings(_withheld_from_query(policy, text, package, imports))
    except RegoError as error:
        show_results(form, [], error.errors)
        sys.exit(_ERROR)
    if partial:
        show_residual(form, residual, builtin_errors)
    else:
        show_results(form, solutions, builtin_errors, measured)
    if fail_defined if (residual.queries if partial else solutions) else fail:
        sys.exit(_FAILED)


def _as_query(text: str) -> str:
    if not _DECISION_PATH.fullmatch(text):
        return text
    return as_reference(numbered_keys(text) or path_keys(text))


def _withheld_from_query(
    policy: Policy, query: str, package: str | None, paths: Sequence[str]
) -> Iterator[RegoError]:
    body, _ = policy.analysed_query(query, package, paths)
    return withheld_from_query(policy.analysis, policy.store.host, body)

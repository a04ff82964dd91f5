"""`regate explain`: say why a decision came out as it did."""

import click

from regate.bundles import load_sources
from regate.cache import Cache
from regate.cli.loading import read_input
from regate.cli.options import (
    Duration,
    builtins_option,
    cache_option,
    format_option,
    gatekeeper_namespace_option,
    host_options,
    ignore_option,
    rego_version_options,
    source_options,
)
from regate.cli.output import (
    Record,
    exit_on_error,
    indented_json,
    show,
    show_message,
    show_warnings,
)
from regate.net import make_host
from regate.policy import Policy
from regate.rego.builtins.custom import load_builtins
from regate.rego.runtime.context import Options
from regate.rego.syntax.nodes import RegoVersion

_COULD_NOT_RUN = 2
_DEFAULT_TIMEOUT = 30.0


@click.command("explain")
@click.argument("path", required=False)
@source_options
@click.option("--log", metavar="FILE", help="A decision log, or - for standard input.")
@click.option("--id", "decision_id", metavar="ID", help="Which decision, if that log has several.")
@click.option(
    "--trust-inventory", is_flag=True, help="With --log, let the bundles' objects be the cluster."
)
@format_option
@click.option("--full", is_flag=True, help="Show every reason, not only a screen of them.")
@click.option("--timeout", type=Duration(), default=0, help="Stop after this long. Default: 30s.")
@host_options
@gatekeeper_namespace_option
@builtins_option
@cache_option
@ignore_option
@rego_version_options
def explain(
    *,
    path: str | None,
    paths: tuple[str, ...],
    bundles: tuple[str, ...],
    input_file: str | None,
    stdin_input: bool,
    log: str | None,
    decision_id: str | None,
    trust_inventory: bool,
    gatekeeper_namespace: str,
    form: str,
    full: bool,
    timeout: float,
    allow_host: tuple[str, ...],
    allow_env: tuple[str, ...],
    builtins: tuple[str, ...],
    cache: Cache | None,
    ignore: tuple[str, ...],
    rego_version: RegoVersion | None,
) -> None:
    """Say why a decision came out as it did.

    \b
        regate explain -d bundle -i input.json data.authz.allow
        regate explain -d bundle --log decisions.jsonl --id DECISION_ID
        grep -m1 TEXT decisions.jsonl | regate explain -d bundle --log -

    Exits with 0 whatever the decision, and with 2 on an error.
    """
    if not (paths or bundles):
        raise click.UsageError("name the policy with --data or --bundle")
    if input_file and stdin_input:
        raise click.UsageError("specify --stdin-input or --input but not both")
    if log is not None or decision_id is not None:
        if not log:
            raise click.UsageError("name the decision log with --log")
        if path or input_file or stdin_input or allow_host:
            raise click.UsageError(
                "a logged decision has its own path and input, and makes no network call"
            )
        from regate.cli import logged  # slow to import

        with exit_on_error(_COULD_NOT_RUN):
            record = logged.find_record(log, decision_id)
            explainer = logged.explainer_for(
                record,
                paths,
                bundles,
                rego_version=rego_version,
                ignore=ignore,
                builtins=load_builtins(builtins),
                gatekeeper_namespace=gatekeeper_namespace,
                timeout=timeout or _DEFAULT_TIMEOUT,
                trust_inventory=trust_inventory,
                allowed_env=allow_env,
            )
            return logged.show_explained(record, explainer, as_json=form == "json", full=full)
    if path is None or trust_inventory:
        raise click.UsageError("name a decision's PATH, or a logged decision with --log")
    options = Options(
        timeout=timeout or _DEFAULT_TIMEOUT, on_print=lambda _, text: show_message(text)
    )
    with exit_on_error(_COULD_NOT_RUN):
        document = read_input(input_file, stdin_input)
        sources = load_sources(
            paths, bundles, rego_version=rego_version, ignore=ignore, cache=cache
        )
        policy = Policy.from_modules(
            sources.modules,
            data=sources.data,
            lazy=True,
            builtins=load_builtins(builtins),
            host=make_host(allowed_hosts=allow_host or None, allowed_env=allow_env),
        )
        show_warnings([*sources.warnings, *policy.warnings(traps=False)])
        explanation = policy.explain(path, document, options=options)
    if form == "json":
        show(indented_json(Record(explanation.as_json())))
    else:
        show(explanation.text(full=full))
    return None

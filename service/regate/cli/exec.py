"""`regate exec`: make one decision for each of many inputs, in one process."""

import asyncio
import sys
from collections.abc import Iterator
from dataclasses import replace
from time import monotonic
from typing import Any

import click

from regate.bundles.documents import parse_json_or_yaml
from regate.bundles.layout import JSON_OR_YAML
from regate.bundles.loader import read_named_file, read_stdin
from regate.cli.options import Duration, OpaCommand, flag_of, wrong_usage
from regate.cli.output import Record, errors_json, indented_json, show, show_message, show_warnings
from regate.cli.run import run, run_settings
from regate.cli.settings import override_options
from regate.cli.walking import files_in
from regate.decisions.decision import Decision
from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.rego.values import UNDEFINED, Value
from regate.server.batch import deciding
from regate.server.settings.documents import ConfigError
from regate.server.settings.groups import Settings

_STDIN = "--stdin-input"
_UNDEFINED_ERROR = "opa_undefined_error"
# For each flag, the results that fail the run. An error always does.
_FAILS = {
    "fail": lambda result: result is UNDEFINED or result is None,
    "fail_defined": lambda result: result is not UNDEFINED and result is not None,
    "fail_non_empty": lambda result: result is not UNDEFINED and result not in (None, []),
}


@click.command("exec", cls=OpaCommand)
@click.argument("paths", nargs=-1, metavar="[PATH...]")
@click.option("-b", "--bundle", "bundles", multiple=True, metavar="PATH", help="Load this bundle.")
@click.option("-c", "--config-file", metavar="FILE", help="OPA's configuration file.")
@override_options
@click.option("--decision", metavar="PATH", help="The rule to ask. [default: system/main]")
@click.option("--fail", is_flag=True, help="Exit with 1 if a result is undefined or null.")
@click.option("--fail-defined", is_flag=True, help="Exit with 1 if one is anything else.")
@click.option("--fail-non-empty", is_flag=True, help="As --fail-defined, but [] passes too.")
@click.option("-I", "--stdin-input", is_flag=True, help="Read one input from standard input.")
@click.option("--timeout", type=Duration(), help="For the whole run.")
@click.option("-f", "--format", type=click.Choice(["json"]), expose_value=False)
@click.option(
    "-l", "--log-level", type=click.Choice(["error", "warn", "info", "debug"]), default="warn"
)
@click.option("--log-format", type=click.Choice(["json", "json-pretty", "text"]), default="json")
@click.option("--log-timestamp-format", metavar="LAYOUT", help="One of Go's layouts.")
@click.option("--v0-compatible", is_flag=True, help="Read policies as Rego v0.")
@click.option("--v1-compatible", is_flag=True, hidden=True)
def execute(
    *,
    paths: tuple[str, ...],
    decision: str | None,
    stdin_input: bool,
    timeout: float | None,
    **flags: Any,
) -> None:
    """Make one decision for each JSON or YAML file in the paths.

    With one of the --fail flags, an error in any decision or file also exits with 1.
    """
    chosen = [name for name in _FAILS if flags.pop(name)]
    if len(chosen) > 1:
        raise wrong_usage("give only one of --fail, --fail-defined and --fail-non-empty")
    if not (paths or stdin_input):
        raise wrong_usage("give a PATH, or --stdin-input")
    deadline = monotonic() + timeout if timeout else None
    try:
        files = [_STDIN] * stdin_input + list(files_in(paths, JSON_OR_YAML))
        outcomes = asyncio.run(_decide_all(_settings(**flags), files, decision, deadline))
    except (ConfigError, RegoError, StartError) as error:
        raise click.ClickException(str(error)) from None
    show(indented_json({"result": [_record(*each) for each in zip(files, outcomes, strict=True)]}))
    for name in chosen:
        results = [each.result for each in outcomes if isinstance(each, Decision)]
        failures, errors = sum(map(_FAILS[name], results)), len(outcomes) - len(results)
        if failures or errors:
            flag = flag_of(name)
            show_message(f"there were {failures} failures and {errors} errors, and {flag} is set")
            sys.exit(1)


def _settings(bundles: tuple[str, ...], **flags: Any) -> Settings:
    """Those of `regate run`, for the flags that the two share."""
    arguments = ["--server", "--bundle", *_spelled(flags), "--", *bundles]
    with run.make_context("exec", arguments) as ctx:
        return replace(run_settings(ctx), reload=False)


def _spelled(flags: dict[str, Any]) -> Iterator[str]:
    for name, given in flags.items():
        for value in given if isinstance(given, tuple) else [given]:
            if value is not None:
                yield f"{flag_of(name)}={value}"


async def _decide_all(
    settings: Settings, files: list[str], path: str | None, deadline: float | None
) -> list[Decision | RegoError]:
    outcomes: list[Decision | RegoError] = []
    async with deciding(settings, path, deadline) as decide:
        for file in files:
            try:
                decision = await decide(_read(file))
                outcomes.append(decision.error or decision)
            except RegoError as error:
                if file == _STDIN:
                    raise
                outcomes.append(error)
            if deadline and monotonic() > deadline:
                raise click.ClickException(f"--timeout passed at {file}")
    return outcomes


def _read(file: str) -> Value:
    content = read_stdin() if file == _STDIN else read_named_file(file)
    input = parse_json_or_yaml(file, content, lambda warning: show_warnings([warning]))
    if input is None and file == _STDIN:
        raise click.ClickException("standard input is empty")
    return input


def _record(file: str, outcome: Decision | RegoError) -> Record:
    if isinstance(outcome, RegoError):
        return Record(path=file, error=errors_json([outcome])[0])
    if outcome.result is UNDEFINED:
        message = f"{outcome.path} decision was undefined"
        return Record(path=file, error=Record(code=_UNDEFINED_ERROR, message=message))
    return Record(decision_id=outcome.id, path=file, result=outcome.result)

"""`regate replay`: show which logged decisions a candidate bundle would change."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from typing import NoReturn

import click

from regate.bundles import read_bundle
from regate.bundles.loader import STDIN
from regate.cli.loading import open_log
from regate.cli.options import (
    allow_env_option,
    builtins_option,
    gatekeeper_namespace_option,
    ignore_option,
    rego_version_options,
    timeout_option,
)
from regate.cli.output import exit_on_error, show, show_message
from regate.cli.reporting import counted, show_json
from regate.fronts.gateway.ambiguities import AMBIGUITIES
from regate.fronts.gateway.logged import LoggedChecks
from regate.rego.builtins.custom import load_builtins
from regate.rego.syntax.nodes import RegoVersion
from regate.replay.directions import Direction
from regate.replay.presentation import as_json, as_text
from regate.replay.reading import Found, read_log
from regate.replay.replayer import Replayer
from regate.replay.report import Report
from regate.store.snapshot import SnapshotBuilder

_FOUND, _COULD_NOT_RUN = 1, 2
_RECORDS_A_REDRAW = 2000
_NO_DECISIONS = (
    "no decision found. A log is JSON in UTF-8, plain or gzipped: "
    "see --decision-log of `regate serve`, or decision_logs.console of OPA with --log-format=json"
)


@click.command("replay")
@click.argument("log")
@click.argument("bundles", nargs=-1, required=True, metavar="BUNDLE...")
@click.option(
    "-o",
    "--output",
    "-f",
    "--format",
    "output",
    type=click.Choice(["pretty", "json"]),
    default="pretty",
    show_default=True,
)
@click.option(
    "--fail-on",
    type=click.Choice(["doubt", "change", "allow"]),
    default="doubt",
    show_default=True,
    help="The least that makes the exit status 1: a record that could not be checked, "
    "any change, or a newly allowed request.",
)
@click.option(
    "--trust-inventory", is_flag=True, help="Let the bundles' own objects stand for the cluster."
)
@timeout_option("decision")
@click.option(
    "--gateway-path",
    default="envoy/authz/allow",
    show_default=True,
    metavar="PATH",
    help="The decision that gateways ask for.",
)
@click.option(
    "--gateway-allow-ambiguous",
    "tolerated",
    multiple=True,
    type=click.Choice([*AMBIGUITIES, "all"]),
    help="A kind of URL that the server would judge, and not refuse.",
)
@allow_env_option
@click.option(
    "--allow-all-env",
    is_flag=True,
    help="Let policies read every variable, and the configuration, as under `regate run`.",
)
@gatekeeper_namespace_option
@builtins_option
@ignore_option
@rego_version_options
def replay(
    *,
    log: str,
    bundles: tuple[str, ...],
    output: str,
    fail_on: str,
    trust_inventory: bool,
    timeout: float,
    gateway_path: str,
    tolerated: tuple[str, ...],
    allow_env: tuple[str, ...],
    allow_all_env: bool,
    gatekeeper_namespace: str,
    builtins: tuple[str, ...],
    ignore: tuple[str, ...],
    rego_version: RegoVersion | None,
) -> None:
    """Show which logged decisions a candidate bundle would change.

    LOG is Regate's decision log or OPA's, plain or gzipped, or - for standard input. Exits with 1
    if a decision changes or cannot be checked, and with 2 if the replay could not run.
    """
    report, name = Report(), STDIN if log == "-" else log
    checks = LoggedChecks(
        path=gateway_path, tolerated=AMBIGUITIES if "all" in tolerated else tolerated
    )
    try:
        with exit_on_error(_COULD_NOT_RUN), open_log(log) as file:
            read = [read_bundle(path, rego_version=rego_version, ignore=ignore) for path in bundles]
            builder = partial(
                SnapshotBuilder,
                builtins=load_builtins(builtins),
                gatekeeper_namespace=gatekeeper_namespace,
            )
            replayer = Replayer(
                lambda host: builder(host=host).build(read),
                timeout=timeout,
                trust_inventory=trust_inventory,
                allowed_env=allow_env,
                shows_all_env=allow_all_env,
                front_end=checks.input_of,
            )
            for warning in replayer.warnings:
                show_message(f"warning: {warning}")
            for line, found in _with_progress(file):
                report.add(replayer, name, line, found)
    except OSError as error:
        _give_up(f"{name}: {error.strerror or error}")
    if not report.decisions:
        damage = [f"{place}: {complaint}\n" for place, complaint in report.damage[:1]]
        _give_up("".join([*damage, f"{name}: {_NO_DECISIONS}"]))
    if output == "json":
        show_json(as_json(report, replayer))
    else:
        show(as_text(report, replayer))
    if fail_on == "allow" and (count := report.changed(Direction.CHANGED)):
        show_message(f"warning: {counted(count, 'change')} of unknown direction may allow more")
    found_by_level = {
        "doubt": report.decisions - report.unchanged + report.unreadable,
        "change": sum(map(report.changed, Direction)),
        "allow": report.changed(Direction.ALLOWED),
    }
    sys.exit(_FOUND if found_by_level[fail_on] else 0)


def _give_up(message: str) -> NoReturn:
    show_message(message)
    sys.exit(_COULD_NOT_RUN)


def _with_progress(stream: BufferedReader) -> Iterator[Found]:
    """On a terminal, a bar of the bytes read. A pipe has no size, so there it counts records."""
    records = read_log(stream)
    if not sys.stderr.isatty():
        yield from records
    elif not stream.seekable():
        with click.progressbar(
            records,
            label="Replaying",
            show_pos=True,
            file=sys.stderr,
            update_min_steps=_RECORDS_A_REDRAW,
        ) as counted:
            yield from counted
    else:
        size = os.fstat(stream.fileno()).st_size
        with click.progressbar(length=size, label="Replaying", file=sys.stderr) as bar:
            for count, found in enumerate(records):
                yield found
                if count % _RECORDS_A_REDRAW == 0:
                    bar.update(stream.tell() - bar.pos)
            bar.update(size - bar.pos)

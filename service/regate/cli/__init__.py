"""The `regate` command. Each subcommand has a module, imported only when it is needed."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import NoReturn

import click

# To add a command, add its line: "module:attribute".
_COMMANDS = {
    "audit": "regate.cli.audit:audit",
    "bench": "regate.cli.bench:bench",
    "build": "regate.cli.build:build",
    "capabilities": "regate.cli.capabilities:capabilities",
    "check": "regate.cli.check:check",
    "completion": "regate.cli.completion:completion",
    "deps": "regate.cli.deps:deps",
    "digest": "regate.cli.digest:digest",
    "eval": "regate.cli.eval:evaluate",
    "exec": "regate.cli.exec:execute",
    "explain": "regate.cli.explain:explain",
    "export": "regate.cli.export:export",
    "fmt": "regate.cli.fmt:fmt",
    "help": "regate.cli.help:show_help",
    "inspect": "regate.cli.inspect:inspect",
    "migrate": "regate.cli.migrate:migrate",
    "parse": "regate.cli.parse:parse",
    "replay": "regate.cli.replay:replay",
    "review": "regate.cli.review:review",
    "run": "regate.cli.run:run",
    "serve": "regate.cli.serve:serve",
    "shape": "regate.cli.shape:shape",
    "sign": "regate.cli.sign:sign",
    "test": "regate.cli.test:test",
    "verify": "regate.cli.verify:verify",
    "version": "regate.cli.version:version",
    "webhook": "regate.cli.webhook:webhook",
}

# These keep nearly all that they build until they exit, and no one waits on a pause of theirs.
_SHORT_LIVED = ("build", "check", "digest", "eval", "explain", "export", "review", "test", "verify")
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_COULD_NOT_RUN = 2
_INTERRUPTED = 130


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(module), name)
        if ctx.resilient_parsing:  # a shell is asking for completions
            from regate.cli.completion import offer_files

            offer_files(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click suggests only commands that are loaded, and here none is."""
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            from regate.rego.errors import suggestion

            if hint := suggestion(args[0], _COMMANDS):
                ctx.fail(f"No such command {args[0]!r}: {hint}")
        return super().resolve_command(ctx, args)


@click.group("regate", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="regate", message="regate %(version)s")
def regate() -> None:
    """Serve, evaluate, check and pack Rego policies."""


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with _collector_for(sys.argv[1:]):
            status = regate.main(prog_name="regate", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except Exception as error:
        if os.environ.get("REGATE_TRACEBACK"):
            raise
        click.echo(_describe(error), err=True)
        _drop_unwritten_output()
        status = _COULD_NOT_RUN
    sys.exit(status if isinstance(status, int) else 0)


@contextmanager
def _collector_for(arguments: list[str]) -> Iterator[None]:
    """Spares a command the searches for garbage that would find none."""
    atexit.register(gc.freeze)  # or Python would search every object again as it exits
    usual = gc.get_threshold()
    if arguments and arguments[0] in _SHORT_LIVED:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _describe(error: Exception) -> str:
    from regate.rego.errors import RegoError

    if isinstance(error, RegoError):
        return str(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"error: {place}{error.strerror or error}"
    if isinstance(error, MemoryError):
        return "error: out of memory"
    return (
        f"internal error: {type(error).__name__}: {error}\n"
        "This is a bug in Regate. REGATE_TRACEBACK=1 shows where it happened."
    )


def _drop_unwritten_output() -> None:
    """After a failed write, Python would try again as it exits, and complain again."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""`regate run` without `--server`: loads the paths, and feeds the REPL its lines."""

import os
import sys
from collections.abc import Callable, Mapping, Set
from functools import partial
from importlib.metadata import version
from typing import Any

from regate.authoring.session import Session
from regate.bundles import load_sources
from regate.cli.options import flag_of, wrong_usage
from regate.cli.output import show, show_errors, show_message, show_warnings
from regate.cli.repl import Repl
from regate.cli.watching import version_of
from regate.net import make_host
from regate.rego.errors import RegoError

_ITS_FLAGS = {"paths", "bundle", "watch", "ignore", "format", "history", "max_errors"}
_ITS_FLAGS |= {"v0_compatible", "v1_compatible", "skip_version_check", "skip_verify"}
# To pass over one of these would load another policy than was asked for, or an unchecked one.
_REFUSED = {"config_file", "set", "set_file", "verification_key"}


def run_repl(flags: Mapping[str, Any], typed: Set[str]) -> None:
    for name in sorted(typed - _ITS_FLAGS):
        flag = flag_of(name)
        if name in _REFUSED:
            raise wrong_usage(f"{flag} needs --server")
        show_message(f"warning: {flag} has no effect without --server")
    session = Session(0 if flags["v0_compatible"] else 1, make_host(allowed_env=list(os.environ)))
    look = partial(version_of, flags["paths"], flags["bundle"], flags["ignore"])
    loaded = look() if flags["watch"] else None
    if not _load(session, flags):
        sys.exit(1)
    repl = Repl(session, flags["format"], flags["max_errors"])
    read = _reader(repl, flags["history"])
    show(f"Regate {version('regate')}\n\nRun 'help' to see a list of commands.\n")
    while not repl.is_over:
        try:
            line = read(repl.prompt)
            if flags["watch"] and loaded != (loaded := look()):
                _load(session, flags)
            repl.take(line)
        except KeyboardInterrupt:
            show("")
            repl.abandon()
        except UnicodeDecodeError:
            raise wrong_usage("standard input is not UTF-8") from None
        except EOFError:
            repl.finish()
            show("")
            return


def _load(session: Session, flags: Mapping[str, Any]) -> bool:
    loose, bundles = ((), flags["paths"]) if flags["bundle"] else (flags["paths"], ())
    try:
        sources = load_sources(
            loose, bundles, rego_version=0 if flags["v0_compatible"] else 1, ignore=flags["ignore"]
        )
        session.load(sources.modules, sources.data)
    except RegoError as error:
        show_errors(error.errors, limit=flags["max_errors"])
        return False
    show_warnings([*sources.warnings, *session.policy.warnings(traps=False)])
    return True


def _reader(repl: Repl, history_file: str) -> Callable[[str], str]:
    if not (sys.stdin and sys.stdin.isatty()):
        return _read_piped
    from regate.cli.terminal import Terminal  # importing readline changes how `input` works

    return Terminal(os.path.expanduser(history_file), repl.words).read


def _read_piped(prompt: str) -> str:
    if sys.stdin is None:
        raise EOFError
    return input(prompt).removeprefix("\ufeff").removesuffix("\r")

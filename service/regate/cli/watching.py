"""`--watch`: running a command again whenever its files change."""

import signal
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial, wraps
from time import sleep
from typing import Any

import click

from regate.bundles import fingerprint
from regate.bundles.loader import local_path, loose_fingerprint
from regate.cli.output import show

_POLL_SECONDS = 0.2


def version_of(paths: Sequence[str], as_bundles: bool, ignore: Sequence[str]) -> Hashable:
    """A value that changes whenever loading the paths may give something else."""
    if as_bundles:
        return tuple(fingerprint(local_path(path), ignore) for path in paths)
    return loose_fingerprint(paths, ignore)


def watch_option(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that takes `paths`, `as_bundles` and `ignore`."""

    @click.option("-w", "--watch", is_flag=True, help="Run again whenever a file changes.")
    @wraps(command)
    def watching(*, watch: bool, **flags: Any) -> None:
        if not watch:
            command(**flags)
            return
        look = partial(version_of, flags["paths"], flags["as_bundles"], flags["ignore"])
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            while True:
                version = look()
                with suppress(SystemExit):
                    command(**flags)
                show(f"{'*' * 80}\nWatching for changes ...")
                _wait_for_change(look, version)

    return watching


def _wait_for_change(look: Callable[[], Hashable], version: Hashable) -> None:
    """And then until the files are still, since an editor may save in several steps."""
    latest = version
    while True:
        sleep(_POLL_SECONDS)
        earlier, latest = latest, look()
        if earlier == latest != version:
            return

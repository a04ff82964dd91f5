"""The settings that a command line gives, with nothing started."""

from regate.cli.run import run, run_settings
from regate.cli.serve import serve, settings_from


def settings_of(*arguments):
    with serve.make_context("serve", list(map(str, arguments))) as context:
        return settings_from(dict(context.params))


def run_settings_of(*arguments):
    with run.make_context("run", ["--server", *map(str, arguments)]) as context:
        return run_settings(context)

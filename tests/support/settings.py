"""The settings that a command line gives, with nothing started."""

from regate.cli.serve import serve, settings_from


def settings_of(*arguments):
    with serve.make_context("serve", list(map(str, arguments))) as context:
        return settings_from(dict(context.params))

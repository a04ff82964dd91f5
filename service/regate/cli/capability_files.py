"""Reads what `--capabilities` names: a file, or a version of OPA."""

import os
from typing import TYPE_CHECKING

import click

from regate.bundles.documents import parse_json
from regate.bundles.loader import read_named_file
from regate.rego.errors import RegoError

if TYPE_CHECKING:
    from regate.rego.restrictions.capabilities import Capabilities


def read_capabilities(name: str) -> "Capabilities":
    from regate.rego.restrictions.capabilities import parse_capabilities
    from regate.rego.restrictions.releases import NEWEST, OLDEST, capabilities_of

    if os.path.exists(name):
        try:
            return parse_capabilities(parse_json(name, read_named_file(name)))
        except RegoError as error:
            raise click.BadParameter(error.message) from None
        except (ValueError, RecursionError) as error:
            raise click.BadParameter(f"{name}: {error}") from None
    if capabilities := capabilities_of(name):
        return capabilities
    raise click.BadParameter(f"{name} is no file, and no version from {OLDEST} to {NEWEST}")

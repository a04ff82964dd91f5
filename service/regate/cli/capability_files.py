"""Reads what `--capabilities` names: a file, or a version of OPA."""

import os
from typing import TYPE_CHECKING

import click
import msgspec

from regate.bundles.documents import parse_json
from regate.bundles.loader import read_named_file
from regate.cli.options import wrong_usage
from regate.rego.errors import RegoError
from regate.rego.values import Value

if TYPE_CHECKING:
    from regate.rego.restrictions.capabilities import Capabilities


def read_capabilities(name: str) -> "Capabilities":
    from regate.rego.restrictions.releases import NEWEST, OLDEST, capabilities_of

    if os.path.exists(name):
        return read_capabilities_file(name)[1]
    if capabilities := capabilities_of(name):
        return capabilities
    raise click.BadParameter(f"{name} is no file, and no version from {OLDEST} to {NEWEST}")


def read_capabilities_file(file: str) -> "tuple[Value, Capabilities]":
    """The document, and what it allows."""
    from regate.rego.restrictions.capabilities import parse_capabilities

    try:
        document = parse_json(file, read_named_file(file))
        return document, parse_capabilities(document)
    except RegoError as error:
        raise wrong_usage(f"invalid capabilities: {error.message}") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise wrong_usage(f"invalid capabilities: {file}: {error}") from None

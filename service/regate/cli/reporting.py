"""Printing what the Kubernetes commands find."""

import msgspec

from regate.cli.output import show
from regate.rego.printable import printable_line
from regate.rego.values.json_codec import encode_json


def printable(text: str, *, indent: int = 0) -> str:
    """Text from a manifest or a policy, which can neither steer the terminal nor fake a line."""
    lines = (printable_line(line, " ") for line in text.split("\n"))
    return ("\n" + " " * indent if indent else " ").join(lines)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def show_json(plain: object) -> None:
    show(msgspec.json.format(encode_json(plain), indent=2).decode())

"""Reads a command's query, input or decision log, from files or from standard input."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BufferedReader
from typing import cast

from regate.bundles.documents import parse_json_or_yaml, parse_text
from regate.bundles.loader import STDIN, read_named_file, read_stdin, standard_input
from regate.cli.options import wrong_usage
from regate.cli.output import show_warnings
from regate.rego.values import UNDEFINED, Value


@contextmanager
def open_log(path: str) -> Iterator[BufferedReader]:
    """`-` is standard input."""
    with nullcontext(standard_input()) if path == "-" else open(path, "rb") as file:
        yield BufferedReader(cast(BufferedReader, file))


def read_input(file: str | None, from_stdin: bool) -> Value:
    if not (file or from_stdin):
        return UNDEFINED
    content = read_named_file(file) if file else read_stdin()
    return parse_json_or_yaml(file or STDIN, content, lambda warning: show_warnings([warning]))


def read_query(
    query: str | None, stdin_query: bool, input_file: str | None, stdin_input: bool
) -> tuple[str, Value]:
    """A query and its input."""
    for wrong, advice in (
        ((query is not None) == stdin_query, "specify either a query argument or --stdin"),
        (stdin_query and stdin_input, "specify --stdin or --stdin-input but not both"),
        (input_file and stdin_input, "specify --stdin-input or --input but not both"),
    ):
        if wrong:
            raise wrong_usage(advice)
    text = parse_text(STDIN, read_stdin()) if query is None else query
    return text, read_input(input_file, stdin_input)

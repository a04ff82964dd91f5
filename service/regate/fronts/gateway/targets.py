"""A request's URL as `parsed_path` and `parsed_query`.

Nothing is normalised, because the backend gets the URL as it was sent. One that the backend might
read in another way than the policy is refused instead.
"""

import re
from collections.abc import Collection, Iterator
from urllib.parse import unquote_to_bytes

from regate.compat.url import BAD_ESCAPE
from regate.fronts.gateway.ambiguities import (
    BAD_ESCAPES,
    DOT_SEGMENTS,
    EMPTY_SEGMENTS,
    ENCODED_SLASHES,
    SEMICOLONS,
)
from regate.fronts.gateway.errors import RefusedError
from regate.rego.values import bytes_string, string_bytes

MAX_PARAMETERS = 10_000

# Most URLs have none of these, and need no closer look.
_SUSPECT = re.compile(r"[^!-~]|[%;#\\]|/[/.]")
_UNESCAPED = re.compile(r"[\x00- \x7f#]")
_CONTROL_OR_NOT_UTF8 = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
# These allow for a backend that unescapes twice, reads `\` as `/`, or drops `;parameters`.
_ENCODED_SLASH = re.compile(r"%2f|%5c|\\", re.IGNORECASE)
_DOT_SEGMENT = re.compile(
    r"(?:[/\\]|%2f|%5c)(?:\.|%2e){1,2}(?:[/\\;]|%2f|%5c|%3b|\Z)", re.IGNORECASE
)


def parse_target(target: str, tolerated: Collection[str]) -> tuple[list[str], dict[str, list[str]]]:
    """`tolerated` holds the kinds of ambiguity that the operator has allowed."""
    path, _, query = target.partition("?")
    # A TCP connection and a CONNECT have no path, and `OPTIONS *` has an asterisk.
    if path[:1] != "/" and target not in ("", "*"):
        raise RefusedError("the path does not start with a slash")
    if _SUSPECT.search(target):
        for kind, complaint in _ambiguities(path, query):
            if kind not in tolerated:
                raise RefusedError(f"the URL is ambiguous ({kind}): {complaint}")
        path = _unescape(path)
    return path.lstrip("/").split("/"), parse_parameters(query) if query else {}


def parse_parameters(text: str) -> dict[str, list[str]]:
    """Of a query or a form."""
    if text.count("&") >= MAX_PARAMETERS:
        raise RefusedError(f"there are more than {MAX_PARAMETERS:,} parameters")
    parameters: dict[str, list[str]] = {}
    for pair in filter(None, text.replace("+", " ").split("&")):
        name, _, value = pair.partition("=")
        parameters.setdefault(_unescape(name), []).append(_unescape(value))
    return parameters


def _ambiguities(path: str, query: str) -> Iterator[tuple[str, str]]:
    unescaped = _unescape(path)
    for name, part in (("path", path), ("query", query)):
        if BAD_ESCAPE.search(part):
            yield BAD_ESCAPES, f"its {name} has a % without two hexadecimal digits"
        if _UNESCAPED.search(part):
            yield BAD_ESCAPES, f"its {name} has a space, a # or a control character"
        if ";" in part:
            yield SEMICOLONS, f"its {name} has a semicolon"
    if _CONTROL_OR_NOT_UTF8.search(unescaped):
        yield BAD_ESCAPES, "its path stands for a control character, or for bytes outside UTF-8"
    if _ENCODED_SLASH.search(path) or _ENCODED_SLASH.search(unescaped):
        yield ENCODED_SLASHES, "its path has an encoded slash or a backslash"
    if _DOT_SEGMENT.search(unescaped):
        yield DOT_SEGMENTS, "its path has a . or .. segment"
    if "//" in unescaped:
        yield EMPTY_SEGMENTS, "its path has two slashes in a row"


def _unescape(text: str) -> str:
    return bytes_string(unquote_to_bytes(string_bytes(text))) if "%" in text else text

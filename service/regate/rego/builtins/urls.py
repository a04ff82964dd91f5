"""`urlquery.*` and `uri.*`, by the rules of Go's `net/url`."""

from regate.compat.limits import check_length
from regate.compat.url import escape_query, parse_url, unescape, unescape_strictly
from regate.rego.builtins.operands import elements, is_valid_text
from regate.rego.builtins.registry import builtin
from regate.rego.errors import BuiltinError, OperandError
from regate.rego.values import Value, sorted_items, type_name
from regate.rego.values.json_text import string_keyed

_MAX_PARAMETERS = 10_000


@builtin("urlquery.encode")
def encode(text: str) -> str:
    check_length(len(text))
    return escape_query(text)


@builtin("urlquery.decode")
def decode(text: str) -> str:
    return unescape_strictly(text.replace("+", " "))


@builtin("urlquery.encode_object")
def encode_object(parameters: dict[str, str | list[str] | frozenset[str]]) -> str:
    pairs = []
    length = 0
    for name, value in sorted_items(string_keyed(parameters)):
        for each in elements(value) if type_name(value) in ("array", "set") else [value]:
            if type_name(each) != "string":
                raise OperandError(1, "values must be string, array[string], or set[string]")
            pairs.append(f"{encode(name)}={encode(each)}")
            length += len(pairs[-1])
            check_length(length)
    return "&".join(pairs)


@builtin("urlquery.decode_object")
def decode_object(query: str) -> dict[str, list[str]]:
    if ";" in query:
        raise BuiltinError("invalid semicolon separator in query")
    if query.count("&") >= _MAX_PARAMETERS:
        raise BuiltinError("number of URL query parameters exceeded limit")
    parameters: dict[str, list[str]] = {}
    for pair in filter(None, query.split("&")):
        name, _, value = pair.partition("=")
        parameters.setdefault(decode(name), []).append(decode(value))
    return parameters


@builtin("uri.is_valid")
def is_valid(uri: Value) -> bool:
    return uri != "" and is_valid_text(parse_url, uri)


@builtin("uri.parse")
def parse(uri: str) -> dict[str, str]:
    """The parts that are not empty."""
    url = parse_url(uri)
    path = unescape(url.path)
    parts = {
        "scheme": url.scheme,
        "hostname": unescape(url.hostname),
        "port": url.port,
        "path": path,
        "raw_path": path if url.has_usual_path else url.path,
        "raw_query": url.query,
        "fragment": unescape(url.fragment),
    }
    return {name: part for name, part in parts.items() if part}

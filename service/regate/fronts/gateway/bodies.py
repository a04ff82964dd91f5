"""A request's body as `parsed_body`: JSON, a form, or a multipart form."""

import re
from collections.abc import Callable, Iterator, Mapping

from regate.compat.url import BAD_ESCAPE
from regate.fronts.gateway.errors import RefusedError
from regate.fronts.gateway.targets import parse_parameters
from regate.rego.values import Value, bytes_string, string_bytes
from regate.rego.values.json_codec import DecodeError, decode_json

_MAX_PARTS = 1000
_MAX_HEADER_LENGTH = 4096
_PLAIN_ENCODINGS = ("binary", "8bit", "7bit")
# Each of these is a series of messages, whatever follows its `+`.
_FRAMED = re.compile(r"application/(grpc|connect\+|stream\+|x-stream\+)")

_TOKEN = r"[!#$%&'*+.^_`{|}~0-9A-Za-z-]+"
_QUOTED = re.compile(r'"(?:[^"\\\r\n]|\\.)*"')
_PARAMETER = re.compile(rf"\s*;\s*({_TOKEN})\s*=\s*({_TOKEN}|{_QUOTED.pattern})", re.ASCII)
_ESCAPE = re.compile(r"""\\([][()<>@,;:\\"/?=])""")  # as in Go, no other character is escaped
_HEADER = re.compile(rf"({_TOKEN}):[ \t]*([^\r\n]*)")

Parser = Callable[[bytes, str, int], Value]


def parse_body(body: bytes, headers: Mapping[str, str], max_depth: int) -> tuple[Value, bool]:
    """The value, and whether the gateway cut the body short. Other types of body give null."""
    # Envoy's own header is the only sign for a chunked body, which has no length.
    is_partial = headers.get("x-envoy-auth-partial-body") == "true"
    if not body:
        return None, is_partial
    content_type = headers.get("content-type", "")
    # A gateway joins repeated headers with commas, and a backend picks either one.
    if "," in _QUOTED.sub("", content_type):
        raise RefusedError("the body has more than one content type")
    if is_partial or not (parse := _parser_of(content_type)):
        return None, is_partial
    if _is_short(body, headers):
        return None, True
    return parse(body, content_type, max_depth), False


def _parser_of(content_type: str) -> Parser | None:
    """opa-envoy-plugin looks for a type anywhere in the header, and so may a backend."""
    text = content_type.lower()
    media_type = text.partition(";")[0].strip()
    if media_type in _PARSERS:
        return _PARSERS[media_type]
    found = {parse for name, parse in _PARSERS.items() if name in text}
    if media_type.endswith("+json") and not _FRAMED.match(media_type):
        found.add(_parse_json)
    if len(found) > 1:
        raise RefusedError("the body has more than one content type")
    return found.pop() if found else None


def _is_short(body: bytes, headers: Mapping[str, str]) -> bool:
    try:
        return int(headers.get("content-length", "0")) > len(body)
    except ValueError:
        raise RefusedError("the content-length header is not a number") from None


def _parse_json(body: bytes, _content_type: str, max_depth: int) -> Value:
    try:
        return decode_json(body, max_depth=max_depth)
    except DecodeError as error:
        raise RefusedError(
            f"the body is not the JSON that its content type says: {error}"
        ) from None


def _parse_form(body: bytes, _content_type: str, _max_depth: int) -> Value:
    text = bytes_string(body)
    if ";" in text or BAD_ESCAPE.search(text):
        raise RefusedError("the form has a semicolon or a % that is not escaped")
    return parse_parameters(text)


def _parse_multipart(body: bytes, content_type: str, max_depth: int) -> Value:
    if not (boundary := _parameter(content_type, "boundary")):
        raise _bad_multipart("its content type names no boundary")
    fields: dict[str, list[Value]] = {}
    for headers, content in _parts(body, string_bytes(boundary)):
        if headers.get("content-transfer-encoding", "binary").lower() not in _PLAIN_ENCODINGS:
            raise _bad_multipart("a part has a transfer encoding")
        disposition = headers.get("content-disposition", "")
        if name := _parameter(disposition, "name"):
            if disposition.partition(";")[0].strip().lower() != "form-data":
                raise _bad_multipart("a part with a name is not form-data")
            is_json = _parser_of(headers.get("content-type", "")) is _parse_json
            value = _parse_json(content, "", max_depth) if is_json else bytes_string(content)
            fields.setdefault(name, []).append(value)
    return fields


def _parts(body: bytes, boundary: bytes) -> Iterator[tuple[dict[str, str], bytes]]:
    """Strictly, since lenient parsers differ on where a part ends."""
    body, delimiter = b"\r\n" + body, b"\r\n--" + boundary
    count = body.count(delimiter)
    if count > _MAX_PARTS + 1:
        raise _bad_multipart(f"it has more than {_MAX_PARTS:,} parts")
    if count != body.count(b"--" + boundary):
        raise _bad_multipart("a boundary does not follow a CRLF")
    pieces = body.split(delimiter)[1:]
    if not pieces or not pieces.pop().startswith(b"--"):
        raise _bad_multipart("it has no closing boundary")
    for piece in pieces:
        head, blank_line, content = piece.lstrip(b" \t").partition(b"\r\n\r\n")
        if not blank_line or head[:2] not in (b"\r\n", b""):
            raise _bad_multipart("a part does not start with its headers and a blank line")
        yield _headers(bytes_string(head[2:])), content


def _headers(text: str) -> dict[str, str]:
    if len(text) > _MAX_HEADER_LENGTH:
        raise _bad_multipart(f"headers are longer than {_MAX_HEADER_LENGTH:,} characters")
    lines = re.sub(r"\r\n[ \t]+", " ", text).split("\r\n") if text else []
    headers = {
        found[1].lower(): found[2].strip() for found in map(_HEADER.fullmatch, lines) if found
    }
    if len(headers) < len(lines):
        raise _bad_multipart("a part has a malformed or repeated header")
    return headers


def _parameter(header: str, name: str) -> str | None:
    """By a strict grammar: what one parser guesses at, another reads differently."""
    found, position = [], len(header.partition(";")[0])
    while parameter := _PARAMETER.match(header, position):
        position = parameter.end()
        if parameter[1].lower().partition("*")[0] == name:
            found.append(parameter)
    if header[position:].strip() not in ("", ";"):
        raise _bad_multipart("a header has malformed parameters")
    # Some backends read the `name*=` form, and some do not.
    if len(found) > 1 or any("*" in each[1] for each in found):
        raise _bad_multipart(f"a {name} is repeated or encoded")
    text = found[0][2] if found else None
    return _ESCAPE.sub(r"\1", text[1:-1]) if text and text[0] == '"' else text


def _bad_multipart(complaint: str) -> RefusedError:
    return RefusedError(f"the body is not a valid multipart form: {complaint}")


_PARSERS: dict[str, Parser] = {
    "application/json": _parse_json,
    "application/x-www-form-urlencoded": _parse_form,
    "multipart/form-data": _parse_multipart,
}

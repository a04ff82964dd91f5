"""A request's body as `parsed_body`: JSON, a form, or a multipart form."""

import re
from collections.abc import Callable, Iterator, Mapping
from email.message import Message
from email.parser import HeaderParser

from regate.fronts.gateway.errors import RefusedError
from regate.fronts.gateway.targets import BAD_ESCAPE, parse_parameters
from regate.rego.values import Value, bytes_string, string_bytes, valid_text
from regate.rego.values.json_codec import DecodeError, decode_json

_MAX_PARTS = 1000
# The email package takes quadratic time over a header's parameters.
_MAX_HEADER_LENGTH = 4096
_QUOTED = re.compile(r'"[^"]*"')
_PLAIN_ENCODINGS = ("binary", "8bit", "7bit")


def parse_body(body: bytes, headers: Mapping[str, str], max_depth: int) -> tuple[Value, bool]:
    """The value, and whether the gateway cut the body short. Other types of body give null."""
    content_type = headers.get("content-type", "")
    # A gateway joins repeated headers with commas, and a backend picks either one.
    if "," in _QUOTED.sub("", content_type):
        raise RefusedError("the body has more than one content type")
    if not (parse := _parser_of(content_type)):
        return None, False
    if _is_truncated(body, headers):
        return None, True
    return parse(body, content_type, max_depth), False


def _parser_of(content_type: str) -> Callable[[bytes, str, int], Value] | None:
    media_type = content_type.partition(";")[0].strip().lower()
    return _parse_json if media_type.endswith("+json") else _PARSERS.get(media_type)


def _is_truncated(body: bytes, headers: Mapping[str, str]) -> bool:
    # Envoy's own header is the only sign for a chunked body, which has no length.
    if headers.get("x-envoy-auth-partial-body") == "true":
        return True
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
    boundary = _parameter(_headers(f"content-type: {content_type}"), "content-type", "boundary")
    if not boundary:
        raise _bad_multipart("its content type names no boundary")
    fields: dict[str, list[Value]] = {}
    for headers, content in _parts(body, string_bytes(boundary)):
        if headers.get("content-transfer-encoding", "binary").lower() not in _PLAIN_ENCODINGS:
            raise _bad_multipart("a part has a transfer encoding")
        if name := _parameter(headers, "content-disposition", "name"):
            is_json = _parser_of(headers.get_content_type()) is _parse_json
            value = _parse_json(content, "", max_depth) if is_json else bytes_string(content)
            fields.setdefault(name, []).append(value)
    return fields


def _parts(body: bytes, boundary: bytes) -> Iterator[tuple[Message, bytes]]:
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


def _headers(text: str) -> Message:
    if len(text) > _MAX_HEADER_LENGTH:
        raise _bad_multipart(f"headers are longer than {_MAX_HEADER_LENGTH:,} characters")
    headers = HeaderParser().parsestr(valid_text(text))
    if headers.defects or headers.get_payload() or len(headers) > len({*map(str.lower, headers)}):
        raise _bad_multipart("a part has a malformed or repeated header")
    return headers


def _parameter(headers: Message, header: str, name: str) -> str | None:
    try:
        found = [value for key, value in headers.get_params([], header) if key.lower() == name]
    except (TypeError, ValueError):  # as the email package does for `name*=a; name*1=b`
        raise _bad_multipart(f"a {header} header has malformed parameters") from None
    # The `name*=` form comes as a tuple. Some backends read it, and some do not.
    if len(found) > 1 or not all(isinstance(value, str) for value in found):
        raise _bad_multipart(f"a {name} is repeated or encoded")
    return found[0] if found else None


def _bad_multipart(complaint: str) -> RefusedError:
    return RefusedError(f"the body is not a valid multipart form: {complaint}")


_PARSERS: dict[str, Callable[[bytes, str, int], Value]] = {
    "application/json": _parse_json,
    "application/x-www-form-urlencoded": _parse_form,
    "multipart/form-data": _parse_multipart,
}

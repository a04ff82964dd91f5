"""Reading a request as OPA does: its path, its flags and its body."""

import zlib
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote

from regate.decisions.limits import Limits
from regate.fronts.http.messages import Request, bad_request, redirect_to_plain_path
from regate.rego.values import UNDEFINED, Object, Value
from regate.rego.values.json_codec import DecodeError, decode_json

_LONGEST_YAML = 65_536  # it is slow to read
_YAML_FACTOR = 32
_GZIP_FACTOR = 1000  # about the most that it can shrink anything by
_GZIP_MAGIC = b"\x1f\x8b"
_NO_PARAMETERS: Mapping[str, str] = {}


def require_plain_path(request: Request) -> None:
    if redirect := redirect_to_plain_path(request):
        raise redirect


def segments(path: str, prefix: str) -> tuple[str, ...]:
    return tuple(map(unquote, path.removeprefix(prefix).split("/")[1:]))


def parameters(request: Request) -> Mapping[str, str]:
    return (
        dict(parse_qsl(request.query, keep_blank_values=True)) if request.query else _NO_PARAMETERS
    )


def is_on(flags: Mapping[str, str], name: str) -> bool:
    return name in flags and flags[name].lower() in ("", "true")


def body_size(request: Request) -> int:
    """The bytes of JSON that would take as long to read as the body may."""
    body = request.body
    if body.startswith(_GZIP_MAGIC):
        return len(body) * _GZIP_FACTOR
    is_yaml = len(body) > 2048 and "yaml" in (request.header("content-type") or "")
    return len(body) * _YAML_FACTOR if is_yaml else len(body)


def read_body(request: Request, limits: Limits) -> Value:
    """The body as JSON or YAML, perhaps gzipped. `UNDEFINED` if there is none."""
    if request.document is not None:
        return request.document
    body = request.body
    if body.startswith(_GZIP_MAGIC) and "gzip" in (request.header("content-encoding") or ""):
        body = _unzip(body, limits.unzipped_bytes or limits.request_bytes)
    try:
        # The document around an input is no level of the input.
        return decode_json(body, max_depth=limits.depth + 1)
    except DecodeError as error:
        if not body.strip():
            return UNDEFINED
        if "yaml" in (request.header("content-type") or ""):
            return _read_yaml(body, limits)
        raise bad_request(f"body contains malformed input document: {error}") from None


def read_fields(request: Request, limits: Limits) -> Mapping[str, Value]:
    """The fields of an object in the body."""
    document = read_body(request, limits)
    if type(document) is dict:
        # What the authorization policy did not find under `input` must not become the input.
        if (len(document) == 1 and "input" in document) or request.document is not None:
            return document
        return in_lower_case(document)
    if document is UNDEFINED or document is None:
        return {}
    raise bad_request("body contains malformed input document: it must be an object")


def given_input(fields: Mapping[str, Value]) -> Value:
    """As in OPA, a null one is no input."""
    return UNDEFINED if (input := fields.get("input")) is None else input


def in_lower_case(fields: Object) -> Object:
    """Go matches the name of a field in any case."""
    return {name.lower(): value for name, value in fields.items()}


def _read_yaml(body: bytes, limits: Limits) -> Value:
    from regate.rego.values.yaml_codec import decode_yaml_documents

    if len(body) > _LONGEST_YAML:
        raise bad_request(f"a YAML body has at most {_LONGEST_YAML} bytes: send JSON")
    try:
        documents = list(decode_yaml_documents(body, max_depth=limits.depth + 1))
    except DecodeError as error:
        raise bad_request(f"body contains malformed input document: {error}") from None
    if documents[1:]:
        raise bad_request(f"line {documents[1].line}: a body holds one YAML document, not several")
    return documents[0].value if documents else None


def _unzip(body: bytes, max_bytes: int) -> bytes:
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    try:
        plain = stream.decompress(body, max_bytes + 1)
    except zlib.error as error:
        raise bad_request(f"could not decompress the body: {error}") from None
    if len(plain) > max_bytes:
        raise bad_request(f"the body unpacks to more than {max_bytes} bytes")
    if not stream.eof:
        raise bad_request("could not decompress the body: it is cut short")
    return plain

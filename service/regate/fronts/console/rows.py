"""A decision as one row of a list. All of it comes from the masked record."""

from typing import Any

from regate.admission.review.kinds import ADMISSION_PATHS
from regate.rego.runtime.access import lookup_path
from regate.rego.values import UNDEFINED, Object, Value
from regate.rego.values.json_codec import encode_json
from regate.replay.directions import allows
from regate.replay.filters import is_filter, unknowns_of
from regate.replay.presentation import one_line
from regate.replay.replayer import path_of
from regate.telemetry.log.records import Record

ALLOWED, DENIED, ERROR, FILTER, VALUE = "allowed", "denied", "error", "filter", "value"
_WIDTH = 200


def outcome_name(path: str, result: Any) -> str:
    """A result that is neither `ALLOWED` nor `DENIED` by its names is a `VALUE`, or undefined."""
    if (is_allowed := allows(path, result)) is None:
        return "undefined" if result is UNDEFINED else VALUE
    return ALLOWED if is_allowed else DENIED


def row_of(record: Record) -> Object:
    fields, path = record.fields, path_of(record)
    prefix = f"rows of {unknowns_of(record)} for " if is_filter(record) else ""
    return {
        "id": fields["decision_id"],
        "time": record.time_ns / 1e6,  # in milliseconds, as JavaScript has it
        "seconds": fields["metrics"]["timer_rego_query_eval_ns"] / 1e9,
        "path": one_line(path, _WIDTH),
        "outcome": _outcome(record, path),
        "subject": one_line(prefix + _subject(record, path), _WIDTH),
        "failed_open": bool(fields["regate"].get("failed_open")),
    }


def _outcome(record: Record, path: str) -> str:
    if "error" in record.fields:
        return ERROR
    if is_filter(record):
        return FILTER
    hidden = record.hidden("result")
    name = outcome_name(path, record.fields.get("result", UNDEFINED))
    is_unknown = () in hidden or (hidden and name not in (ALLOWED, DENIED))
    return "masked" if is_unknown else name


def _subject(record: Record, path: str) -> str:
    """What was asked about, in a few words."""
    input = record.fields.get("input", UNDEFINED)
    if query := record.fields.get("query"):
        return str(query)
    if path in ADMISSION_PATHS and (operation := _text(input, "request", "operation")):
        name = _text(input, "request", "name") or _text(
            input, "request", "object", "metadata", "name"
        )
        place = "/".join(filter(None, [_text(input, "request", "namespace"), name]))
        return f"{operation} {_text(input, 'request', 'kind', 'kind')} {place}"
    http = lookup_path(input, ("attributes", "request", "http"))
    if method := _text(http, "method"):
        return f"{method} {_text(http, 'path')}"
    if input is UNDEFINED:
        return "masked input" if record.hidden("input") else "no input"
    return encode_json(input)[: 4 * _WIDTH + 4].decode(errors="ignore")


def _text(value: Value, *keys: str) -> str:
    found = lookup_path(value, keys)
    return found if type(found) is str else ""

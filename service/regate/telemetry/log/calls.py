"""The calls of non-deterministic built-ins that a record keeps for replay."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from regate.policy import Policy
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED, Value, equal, make_set, to_plain
from regate.rego.values.json_codec import decode_json, encode_json
from regate.telemetry.log.records import CALLS, RECORD_DEPTH, Record, call_key

_VALUE, _SET, _UNDEFINED = "value", "set_calls", "undefined_calls"
_CHECK_SECONDS = 1.0


@dataclass(slots=True)
class Call:
    name: str
    operands: list[Any]
    form: str
    result: Any
    key: str = ""


def pack_calls(calls: Sequence[tuple[str, Sequence[Value], Value]]) -> bytes:
    rows = []
    for name, operands, result in calls:
        if name == "internal.print":
            continue
        if result is UNDEFINED:
            rows.append((name, to_plain(list(operands)), _UNDEFINED, None))
            continue
        plain, is_set = to_plain(result), type(result) is frozenset
        # JSON would change a nested set, or a key that is no string. Better no answer than that.
        if equal(make_set(plain), result) if is_set else plain == result:
            rows.append((name, to_plain(list(operands)), _SET if is_set else _VALUE, plain))
    return encode_json(rows) if rows else b""


def unpack_calls(packed: bytes) -> list[Call]:
    return [Call(*row) for row in decode_json(packed, max_depth=RECORD_DEPTH)] if packed else []


def file_calls(record: dict[str, Any], calls: Sequence[Call]) -> None:
    """Add the calls to a record. Their operands must hold placeholders by now."""
    seen = set()
    for call in calls:
        call.key = call_key(call.name, call.operands)
        if call.key in seen:
            continue
        seen.add(call.key)
        if call.form != _UNDEFINED:
            record.setdefault(CALLS, {}).setdefault(call.name, {})[call.key] = call.result
        if call.form != _VALUE:
            record["regate"].setdefault(call.form, []).append(call.key)


def keep_harmless_calls(
    record: dict[str, Any], calls: Sequence[Call], policy: Policy | None
) -> None:
    """Remove each call whose key might be a hash of something that the record hides.

    A key is harmless if evaluating the masked record arrives at it too: its reader could have
    worked it out. Without a policy to evaluate, only calls with no operands stay.
    """
    harmless = {call.key for call in calls if not call.operands}
    if policy and any(call.operands for call in calls):
        harmless |= _keys_reached(record, policy)
    for call in calls:
        if call.key in harmless:
            continue
        with suppress(LookupError, TypeError):  # a mask rule may have been here first
            del record[CALLS][call.name][call.key]
        if call.key in record["regate"].get(call.form, ()):
            record["regate"][call.form].remove(call.key)
    for form in (_SET, _UNDEFINED):
        if record["regate"].get(form) == []:
            del record["regate"][form]


def forget_unfiled_calls(record: dict[str, Any]) -> None:
    """After a mask on the calls, whose keys must not live on in the notes."""
    notes, filed = record["regate"], encode_json(record.get(CALLS))
    notes.pop(_UNDEFINED, None)
    if sets := [key for key in notes.pop(_SET, ()) if key.encode() in filed]:
        notes[_SET] = sets


def _keys_reached(fields: dict[str, Any], policy: Policy) -> set[str]:
    record, keys = Record(fields), set()

    def answer(name: str, operands: Sequence[Value], _call: Callable[[], Value]) -> Value:
        keys.add(call_key(name, operands))
        try:
            return record.call_result(name, operands)
        except (LookupError, TypeError, AttributeError):
            return UNDEFINED

    options = Options(timeout=_CHECK_SECONDS, now_ns=record.time_ns, around_nondeterministic=answer)
    with suppress(RegoError):
        policy.evaluate(fields["path"], fields.get("input", UNDEFINED), options=options)
    return keys

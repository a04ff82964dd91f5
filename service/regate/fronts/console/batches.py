"""Decisions of one revision, kept together: first as they were made, and then only as masked.

A batch is a few large objects. Many small ones that live long would scatter the allocations of
every later request over cold memory, which costs more than all the copying.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias, cast
from weakref import ref

import msgspec

from regate.decisions.decision import Decision, Origin
from regate.rego.values import UNDEFINED, Key, Object, Value
from regate.rego.values.json_codec import encode_json
from regate.store.snapshot import Snapshot
from regate.telemetry.log.entries import CapturedDecision, capture

Ended: TypeAlias = tuple[Decision, int]  # with the time in nanoseconds

_OWN_BYTES = 500
# What masking adds to a decision. It counts from the start, or a search would push others out.
_RECORD_BYTES = 800
_SLACK = 1.5  # the JSON encoder leaves up to this much room in what it gives
# Of one decision. A cached result costs a decision nothing, and copying it would stall them all.
_CALL_CHARS = 128 << 10
_ITEM_CHARS = 16


class MaskedDecision(NamedTuple):
    row: Object
    line: bytes  # its record


class _Plain(msgspec.Struct, array_like=True):
    """All that the log takes from most decisions. With no headers to log, it is their `Origin`."""

    id: str
    path: str
    seconds: float
    ended_ns: int
    client: str | None
    number: int
    input: msgspec.Raw
    result: msgspec.Raw = msgspec.Raw()


_decode_plain = msgspec.json.Decoder(list[_Plain]).decode
_decode_masked = msgspec.msgpack.Decoder(list[MaskedDecision]).decode


class Batch:
    __slots__ = (
        "_captured",
        "_masked",
        "_plain",
        "count",
        "missed_by",
        "policy",
        "size",
        "snapshot",
    )

    def __init__(self, decisions: Sequence[Ended], headers: Sequence[str]) -> None:
        snapshot = decisions[0][0].snapshot
        self.snapshot: Snapshot | None = snapshot  # until it is masked
        self.policy, self.count = ref(snapshot.policy), len(decisions)
        self.missed_by: object = None  # the latest search that found nothing in it
        self._captured, self._masked = list[CapturedDecision](), b""
        plain = []
        for each, ended_ns in decisions:
            has_more = each.builtin_calls or each.error or each.verdict or each.trace or headers
            if has_more or each.filter or each.query is not None or each.input is UNDEFINED:
                self._captured.append(_captured(each, ended_ns, headers))
                continue
            client, number = (
                (origin.client, origin.number) if (origin := each.origin) else (None, 0)
            )
            fields = [each.id, each.path, each.seconds, ended_ns, client, number, each.input]
            if each.result is not UNDEFINED:
                fields.append(each.result)
            plain.append(fields)
        self._plain = encode_json(plain)
        copied = len(self._plain) + sum(each.size for each in self._captured)
        self.size = _OWN_BYTES + _RECORD_BYTES * self.count + int(_SLACK * copied)

    def may_hold(self, id: str) -> bool:
        text = id.encode(errors="replace")
        return (
            text in self._plain or text in self._masked or any(x.id == id for x in self._captured)
        )

    def mask(self, masked: Callable[[CapturedDecision], MaskedDecision | None]) -> int:
        """Gives its new size. Call it once."""
        assert self.snapshot
        entries = [
            *(_restored(x, self.snapshot) for x in _decode_plain(self._plain)),
            *self._captured,
        ]
        entries.sort(key=lambda entry: -entry.ended_ns)
        packed = msgspec.msgpack.encode(list(filter(None, map(masked, entries))))
        self._masked = bytes(memoryview(packed))  # without the encoder's spare room
        self.snapshot, self._plain, self._captured = None, b"", []
        return _OWN_BYTES + len(self._masked)

    def newest_first(self) -> list[MaskedDecision]:
        """Once it is masked."""
        return _decode_masked(self._masked)


def _restored(plain: _Plain, snapshot: Snapshot) -> CapturedDecision:
    result = plain.result if len(plain.result) else UNDEFINED
    decision = Decision(
        plain.id, plain.path, plain.input, snapshot, None, result, seconds=plain.seconds
    )
    if plain.client is not None:
        decision.origin = cast(Origin, plain)
    return _captured(decision, plain.ended_ns, ())


def _captured(decision: Decision, ended_ns: int, headers: Sequence[str]) -> CapturedDecision:
    entry = capture(_without_large_calls(decision), headers)
    entry.ended_ns = ended_ns
    return entry


def _without_large_calls(decision: Decision) -> Decision:
    calls, kept, room = decision.builtin_calls or (), [], _CALL_CHARS
    for call in calls:
        _, operands, result = call
        if (left := _room_after([*operands, result], room)) >= 0:
            kept.append(call)
            room = left
    return decision if len(kept) == len(calls) else replace(decision, builtin_calls=kept)


def _room_after(pending: list[Value], room: int) -> int:
    """Below zero if the values do not fit, which it finds without looking at all of them."""
    for value in pending:  # which grows
        kind = type(value)
        if kind is str:
            room -= len(value)
        elif kind in (dict, list, frozenset) and (room := room - _ITEM_CHARS * len(value)) >= 0:
            pending += [*value, *value.values()] if kind is dict else value
        elif kind is Key:
            pending.append(value.value)
        if room < 0:
            break
    return room

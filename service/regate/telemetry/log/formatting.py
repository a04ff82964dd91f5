"""Turns an entry into its line: builds the record, asks the drop rule, and masks it."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Raw

from regate.admission.review.kinds import ADMISSION_PATHS
from regate.bundles.manifest import paths_overlap
from regate.logs import Logger
from regate.policy import Policy
from regate.rego.errors import RegoError
from regate.rego.paths import numbered_keys, path_keys
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED
from regate.rego.values.json_codec import decode_json, encode_json
from regate.store.snapshot import Snapshot
from regate.telemetry.log.calls import (
    Call,
    file_calls,
    forget_unfiled_calls,
    keep_harmless_calls,
    unpack_calls,
)
from regate.telemetry.log.default_masks import DefaultMasks, may_hold_secrets
from regate.telemetry.log.entries import CapturedDecision
from regate.telemetry.log.mask_rules import Mask, MaskError, apply_masks, read_masks
from regate.telemetry.log.records import CALLS, FORMAT_VERSION, format_timestamp, pointer
from regate.telemetry.log.secrets import rewrite_strings

_ANY_DEPTH = 10_000  # the front ends have applied the limit
_LONGEST_REMEMBERED = 4096

log = Logger()


@dataclass(slots=True)
class _Revision:
    """What is the same for all the records of one policy."""

    bundles: dict[str, dict[str, str]]
    has_mask_rule: bool
    has_drop_rule: bool
    reported: set[str] = field(default_factory=set)  # the rules that are known to fail


@dataclass(kw_only=True)
class Formatter:
    options: Options  # for the mask and drop rules
    labels: Mapping[str, str]
    mask_rule: str
    drop_rule: str  # or empty, to keep every record
    masks_by_default: bool
    has_live_inventory: bool
    omits_empty_bundles: bool = False
    mask_failures: int = 0
    _revisions: WeakKeyDictionary[Policy, _Revision] = field(
        init=False, default_factory=WeakKeyDictionary
    )

    def format(self, entry: CapturedDecision) -> bytes | None:
        """A line, with its end. None if the drop rule leaves it out."""
        revision = self._revision_of(entry.snapshot)
        record = self._frame(entry, revision)
        has_rules = revision.has_mask_rule or revision.has_drop_rule
        searches = self.masks_by_default and bool(
            entry.calls
            or "request_context" in record
            or may_hold_secrets(entry.input)
            or may_hold_secrets(entry.result)
        )
        if not (has_rules or searches or entry.calls):
            return encode_json(record | _documents(entry, Raw)) + b"\n"

        record |= _documents(entry, _decode)
        calls, defaults = unpack_calls(entry.calls), DefaultMasks()
        if searches:
            defaults.apply(record, calls, entry.path in ADMISSION_PATHS)
        file_calls(record, calls)
        hides_guessable = defaults.secrets.are_guessable
        if has_rules:
            # As in OPA, the rules see the decision as it was made.
            event = record | _documents(entry, _decode) if defaults.masked else record
            if revision.has_drop_rule and self._is_dropped(entry, revision, event):
                return None
            if revision.has_mask_rule:
                try:
                    hides_guessable |= self._mask(entry, event, record, defaults)
                except (RegoError, MaskError) as error:
                    self.mask_failures += 1
                    _report(revision, self.mask_rule, error, "its records are emptied")
                    return encode_json(_emptied(self._frame(entry, revision), record)) + b"\n"
        return self._finish(entry, record, defaults, calls if hides_guessable else [])

    def _finish(
        self,
        entry: CapturedDecision,
        record: dict[str, Any],
        defaults: DefaultMasks,
        doubtful: list[Call],
    ) -> bytes:
        if doubtful:
            is_rule = entry.query is None and entry.path not in ADMISSION_PATHS
            keep_harmless_calls(record, doubtful, entry.snapshot.policy if is_rule else None)
        if defaults.masked:
            # A path can itself quote what a rule has since removed.
            hidden = [f"{each}/" for each in (*record.get("erased", ()), *record.get("masked", ()))]
            paths = map(pointer, defaults.masked)
            kept = (path for path in paths if not f"{path}/".startswith(tuple(hidden)))
            if masked := list(dict.fromkeys([*kept, *record.get("masked", ())])):
                record["masked"] = masked
        return encode_json(record) + b"\n"

    def _frame(self, entry: CapturedDecision, revision: _Revision) -> dict[str, Any]:
        nanoseconds = int(entry.seconds * 1e9)
        notes: dict[str, Any] = {"version": FORMAT_VERSION}
        record = {
            "labels": self.labels,
            "decision_id": entry.id,
            "timestamp": format_timestamp(entry.ended_ns - nanoseconds),
            "bundles": revision.bundles,
            "metrics": {
                "timer_rego_query_eval_ns": nanoseconds,
                "timer_server_handler_ns": nanoseconds,
            },
            "regate": notes,
        }
        if self.omits_empty_bundles and not revision.bundles:
            del record["bundles"]
        if entry.context:
            record |= (
                deepcopy(entry.context) if "request_context" in entry.context else entry.context
            )
        if entry.query is None:
            record["path"] = _slashed(entry.path)
        else:
            record["query"] = entry.query
        if entry.custom:
            record["custom"] = _decode(entry.custom)
        if entry.error:
            record["error"] = dict(entry.error)
        if self.has_live_inventory and entry.path in ADMISSION_PATHS:
            notes["live_inventory"] = True
        if entry.failed_open:
            notes["failed_open"] = entry.failed_open
        return record

    def _is_dropped(
        self, entry: CapturedDecision, revision: _Revision, event: dict[str, Any]
    ) -> bool:
        try:
            return self._ask(entry, self.drop_rule, event) is True
        except RegoError as error:
            _report(revision, self.drop_rule, error, "its records are kept")
            return False

    def _mask(
        self,
        entry: CapturedDecision,
        event: dict[str, Any],
        record: dict[str, Any],
        defaults: DefaultMasks,
    ) -> bool:
        """Whether the rule hid anything."""
        if (value := self._ask(entry, self.mask_rule, event)) is UNDEFINED:
            return False
        masks, change = read_masks(value), defaults.secrets.without_any
        apply_masks(record, masks, lambda new: rewrite_strings(new, change, (), []))
        hidden = (*record.get("erased", ()), *record.get("masked", ()))
        if entry.custom and any(path.startswith("/input") for path in hidden):
            apply_masks(record, [Mask(["result"])], change)  # a filter quotes its input
        if any(mask.keys[0] == CALLS for mask in masks):
            forget_unfiled_calls(record)
        return "erased" in record or "masked" in record

    def _ask(self, entry: CapturedDecision, rule: str, event: dict[str, Any]) -> Any:
        return entry.snapshot.policy.evaluate(rule, event, options=self.options)

    def _revision_of(self, snapshot: Snapshot) -> _Revision:
        policy = snapshot.policy
        if (revision := self._revisions.get(policy)) is None:
            revision = self._revisions[policy] = _Revision(
                {each.name: {"revision": each.revision} for each in snapshot.bundles},
                _may_define(policy, self.mask_rule),
                bool(self.drop_rule) and _may_define(policy, self.drop_rule),
            )
        return revision


def _may_define(policy: Policy, path: str) -> bool:
    keys = path_keys(path)
    return any(key in policy.store.data for key in keys[:1]) or any(
        paths_overlap(module.package, keys) for module in policy.setup.modules
    )


def _documents(entry: CapturedDecision, read: Any) -> dict[str, Any]:
    parts = (("input", entry.input), ("result", entry.result))
    return {name: read(encoded) for name, encoded in parts if encoded}


def _decode(encoded: bytes) -> Any:
    return decode_json(encoded, max_depth=_ANY_DEPTH)


def _emptied(frame: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """That a decision was made, and nothing that a mask might have covered."""
    frame["erased"] = [f"/{part}" for part in ("input", "result", CALLS, "query") if part in record]
    frame.pop("query", None)
    frame.pop("request_context", None)
    if "error" in frame:
        frame["error"]["message"] = ""
    frame["regate"]["mask_failed"] = True
    return frame


def _report(revision: _Revision, rule: str, error: Exception, consequence: str) -> None:
    """Once a revision. An evaluation's message can quote the input, so it is left out."""
    if rule not in revision.reported:
        revision.reported.add(rule)
        cause = f"{error.location}: {error.code}" if isinstance(error, RegoError) else str(error)
        log.error(f"a rule of the decision log failed, so {consequence}", rule=rule, error=cause)


def _slashed(path: str) -> str:
    """As OPA logs a path, where that means the same."""
    if path[:5] in ("data", "data.", "data["):
        return _from_reference(path) if len(path) < _LONGEST_REMEMBERED else path
    slashed = path.strip("/")
    return path if slashed.startswith("data") else slashed


@lru_cache(256)
def _from_reference(path: str) -> str:
    with suppress(RegoError):
        keys = path_keys(path)
        slashed = "/".join(map(str, keys))
        is_plain = all(type(key) in (str, int) for key in keys)
        if is_plain and (numbered_keys(slashed) or path_keys(slashed)) == keys:
            return slashed
    return path

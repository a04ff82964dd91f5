"""Explains a recent decision, or one that is only tried, with the source that its reasons cite."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from time import time_ns
from typing import Any, NoReturn

import msgspec

from regate.admission import InventorySource
from regate.admission.review.kinds import ADMISSION_PATHS, REVIEW_KINDS
from regate.decisions.decision import Decision
from regate.decisions.limits import Limits
from regate.fronts.console.recent import Found
from regate.fronts.console.results import hides_more
from regate.fronts.console.rows import ERROR, FILTER, outcome_name, row_of
from regate.rego.explain.explanation import chains
from regate.rego.runtime.host import Host
from regate.rego.syntax.nodes import Module
from regate.rego.values import UNDEFINED, Object, Value
from regate.rego.values.json_codec import encode_json
from regate.replay.calls import answer_call
from regate.replay.errors import UnrecordedCallError
from regate.replay.explaining import Explained, RecordExplainer
from regate.replay.filters import is_filter
from regate.replay.masked_values import value_at
from regate.replay.outcomes import Failure, same_outcome
from regate.replay.replayer import path_of
from regate.replay.reviews import PastCluster
from regate.store.live import PolicyStore
from regate.store.retire import retire
from regate.store.snapshot import Snapshot, SnapshotBuilder
from regate.telemetry.log.entries import capture
from regate.telemetry.log.formatting import Formatter
from regate.telemetry.log.records import (
    CALLS,
    FORMAT_VERSION,
    NotRecordedError,
    Record,
    format_timestamp,
    masked_keys,
    read_record,
)

_WHOLE_FILE, _AROUND = 1500, 20  # lines. Of a longer file, only those around a reason are sent
_WITHHELD = "The decision log masks this result, and the reasons would show it."
_MAY_BE_MASKED = (
    "The decision log may mask this result: its mask rule makes a call, so it is not run."
)
_NO_CALLS = "Try makes no such call, so start from a recent decision that made the same one."
_LIVE_CLUSTER = "The cluster's objects are read as they are now."


class Explanations:
    """By the policy in `store`, which it compiles again with no network. It is for one thread.

    `serving` is the same store, unless this is for a shadow candidate.
    """

    _formatter: Formatter

    def __init__(
        self,
        store: PolicyStore,
        serving: PolicyStore,
        builder: SnapshotBuilder,
        inventory: InventorySource | None,
        limits: Limits,
    ) -> None:
        self._store, self._serving, self._builder = store, serving, builder
        self._inventory, self._limits = inventory, limits
        self._made: list[Any] = []  # the snapshots, and their explainer

    def use_masks_of(self, formatter: Formatter) -> None:
        offline = partial(answer_call, _nothing_recorded)
        options = replace(formatter.options, around_nondeterministic=offline)
        self._formatter = replace(formatter, options=options, drop_rule="")

    def of_decision(self, found: Found) -> Object:
        record, explainer = record_of(found), self._explainer()
        if self._store is self._serving:
            explained = explainer.explain_logged(record, is_same_policy=found.is_current)
        else:
            explained = explainer.explain_request(record)
        return self._view(record, explained, explainer)

    def of_trial(self, path: str, input: Value, base: Found | None) -> Object:
        """With a `base`, it has that decision's time and calls. Raises `MalformedReviewError`."""
        if path in ADMISSION_PATHS:
            REVIEW_KINDS[path].parse(input if type(input) is dict else {})
        record, explainer = _trial(path, input, base and record_of(base)), self._explainer()
        explained = explainer.explain_request(record)
        if lack := explained.lack:
            advice = [_NO_CALLS] * isinstance(lack, UnrecordedCallError)
            explained.caveats = [" ".join([f"This cannot be tried: {lack}.", *advice])]
        return self._view(record, explained, explainer)

    def release(self) -> None:
        """Lets go of a revision that has been replaced."""
        if self._made and self._made[:2] != [self._store.snapshot, self._serving.snapshot]:
            parts = vars(self._made.pop())
            self._made += parts.values()
            parts.clear()  # its clock makes a reference cycle, and full collections are rare
            retire(self._made)

    def _explainer(self) -> RecordExplainer:
        self.release()
        if not self._made:
            snapshot, serving = self._store.snapshot, self._serving.snapshot
            build, limits = _offline_twin(self._builder, snapshot, serving), self._limits
            explainer = RecordExplainer(
                build, timeout=limits.seconds, max_items=limits.items, trust_inventory=True
            )
            self._made = [snapshot, serving, explainer]
        snapshot, serving, explainer = self._made
        if self._inventory:
            sync = snapshot.admission.sync
            # The log masks a Secret's values, and an explanation would quote them.
            has_secrets = any(kind.kind == "Secret" for each in sync for kind in each)
            has_kinds = set(sync) == set(serving.admission.sync) and not has_secrets
            explainer.cluster = PastCluster(self._inventory.current(), has_needed_kinds=has_kinds)
        assert isinstance(explainer, RecordExplainer)
        return explainer

    def _view(self, record: Record, explained: Explained, explainer: RecordExplainer) -> Object:
        path, snapshot, caveats = path_of(record), explainer.snapshot, explained.caveats
        view: Object = {"revision": snapshot.revision, "caveats": caveats}
        if not (explanation := explained.explanation):
            return view
        outcome, admission = explained.outcome, snapshot.admission
        if self._inventory and path in ADMISSION_PATHS and admission.sync:
            caveats.append(_LIVE_CLUSTER)
        if type(outcome) is Failure:
            view |= {"outcome": ERROR, "result": outcome.message}
        else:
            if why := self._why_withheld(record, outcome, snapshot):
                return view | {"caveats": [*caveats, why]}
            name = FILTER if is_filter(record) else outcome_name(path, outcome)
            view |= {"outcome": name, "result": pretty(outcome)}
        told = explanation.as_json()
        told.pop("result", None)
        places = [(chain[-1].file, chain[-1].row) for chain in chains(explanation.reasons)]
        return view | {"explanation": told, "sources": dict(_sources(places, explained.modules))}

    def _why_withheld(self, record: Record, result: Any, snapshot: Snapshot) -> str | None:
        """A result that no record holds must pass the masks: a candidate's and the live ones."""
        fields, query = record.fields, record.fields.get("query")
        if same_outcome(fields.get("result", UNDEFINED), result):
            return None
        if record.hidden("result"):
            return _WITHHELD
        input, path = fields.get("input", UNDEFINED), fields.get("path", "")
        for each in [snapshot] + [self._serving.snapshot] * (self._store is not self._serving):
            decision = Decision("", path, input, each, result=result, query=query)
            try:
                masked = read_record(self._formatter.format(capture(decision)) or b"{}")
            except UnrecordedCallError:
                return _MAY_BE_MASKED
            if not masked or hides_more(masked, result):
                return _WITHHELD
        return None


def _nothing_recorded(name: str, _operands: Sequence[Value]) -> NoReturn:
    raise NotRecordedError(name)


def record_of(found: Found) -> Record:
    record = read_record(found.line)
    assert record
    return record


def decision_view(found: Found) -> Object:
    """Documents go as text, since JavaScript would round their numbers."""
    record = record_of(found)
    fields, error = record.fields, record.fields.get("error")
    return row_of(record) | {
        "path": path_of(record),
        "can_try": "path" in fields and not is_filter(record),
        "revisions": [each["revision"] for each in fields.get("bundles", {}).values()],
        "client": fields.get("requested_by", ""),
        "input": pretty(fields.get("input", UNDEFINED)),
        "result": f"{error['code']}: {error['message']}"
        if error
        else pretty(fields.get("result", UNDEFINED)),
        "masked": [*fields.get("masked", ()), *fields.get("erased", ())],
    }


def pretty(value: Value) -> str:
    return "" if value is UNDEFINED else msgspec.json.format(encode_json(value)).decode()


def _offline_twin(
    builder: SnapshotBuilder, snapshot: Snapshot, serving: Snapshot
) -> Callable[[Host], Snapshot]:
    # With no bundles, it lends its compiled rules, and not its constraints, which hold their host.
    previous = replace(snapshot, bundles=()) if builder.engine == "native" else None
    return lambda host: replace(builder, host=host, engine="native").build(
        snapshot.bundles, previous, serving.written()
    )


def _trial(path: str, input: Value, base: Record | None) -> Record:
    fields: Object = {
        "timestamp": format_timestamp(time_ns()),
        "regate": {"version": FORMAT_VERSION},
    }
    if base:
        fields |= {name: base.fields[name] for name in (*fields, CALLS) if name in base.fields}
        for name in ("masked", "erased"):
            pointers = base.fields.get(name, ())
            fields[name] = [x for x in pointers if _is_still_masked(x, base.fields, input)]
    return Record(fields | {"path": path} | ({} if input is UNDEFINED else {"input": input}))


def _is_still_masked(pointer: str, logged: Object, input: Value) -> bool:
    """Whoever edits the input may put a real value where the log has none."""
    keys = masked_keys(pointer)
    if keys[0] != "input":
        return keys[0] == CALLS
    edited = {} if input is UNDEFINED else {"input": input}
    return value_at(edited, keys[:-1]) is not UNDEFINED and same_outcome(
        value_at(logged, keys), value_at(edited, keys)
    )


def _sources(
    places: Iterable[tuple[str, int]], modules: Sequence[Module]
) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    """Numbered lines, by file. Only Rego is shown: the YAML around a template could be a Secret."""
    rows: dict[str, set[int]] = {}
    for file, row in places:
        rows.setdefault(file, set()).add(row)
    texts: dict[str, dict[int, str]] = {}
    for source in (each.location.source for each in modules if each.location.file in rows):
        # Blank lines stand for the YAML above a template's Rego.
        first = len(source.text) - len(source.text.lstrip("\n"))
        lines = source.text.rstrip().split("\n")[first:]
        texts.setdefault(source.file, {}).update(enumerate(lines, first + 1))
    for file, numbered in texts.items():
        near = {row + step for row in rows[file] for step in range(-_AROUND, _AROUND + 1)}
        shown = numbered.keys() if len(numbered) <= _WHOLE_FILE else numbered.keys() & near
        yield file, [(row, numbered[row].rstrip("\r")) for row in sorted(shown)]

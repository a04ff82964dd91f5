"""Decides one logged request again."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from msgspec import structs

from regate.admission import InventorySource, MalformedReviewError
from regate.admission.review.kinds import ADMISSION_PATHS, ADMIT
from regate.compat.caches import cached
from regate.decisions.filtering import answer_filter
from regate.engines.native import NativeEngine
from regate.engines.protocol import decision_at
from regate.net import make_host
from regate.policy import Policy
from regate.rego.errors import (
    EVAL_LIMIT_ERROR,
    ForeignValueError,
    RegoError,
)
from regate.rego.explain.explanation import Explanation
from regate.rego.paths import url_decision_path
from regate.rego.runtime.context import Options
from regate.rego.runtime.host import Host
from regate.rego.values import UNDEFINED, Value, to_plain
from regate.replay.calls import answer_call, as_host_gives, logged_result
from regate.replay.credentials import with_discretion
from regate.replay.directions import Direction, direction_of
from regate.replay.errors import RefusedRequestError, UnreliableError
from regate.replay.filters import filter_direction, is_filter, logged_query
from regate.replay.masked_values import Keys, Masked, Missing, as_logged
from regate.replay.outcomes import Failure, past_failure, same_outcome, was_strict
from regate.replay.reviews import PastCluster, answer_review, explain_review
from regate.store.snapshot import Snapshot
from regate.telemetry.log.records import CALLS, Record, RecordError, masked_keys

QUERIES = "(ad hoc queries)"  # in place of a path

# Where Gatekeeper and kube-mgmt put a cluster's objects.
_CLUSTER_ROOTS = ("inventory", "kubernetes")
_PLAIN_REFERENCE = re.compile(r"data(\.\w+)+")
_NEEDS_MORE = "the policy needs cluster objects, or a masked result of a built-in"

# Takes a record, its path, and the masked places of its input.
FrontEnd: TypeAlias = Callable[[Record, str, Sequence[Keys]], Value]


class Change(NamedTuple):
    direction: Direction
    before: Any  # a result, `UNDEFINED` or a `Failure`
    after: Any


def path_of(record: Record) -> str:
    """The path that a record's decision is grouped under. Raises `RecordError`."""
    path, query = record.fields.get("path", ""), record.fields.get("query", "")
    if type(path) is not str or type(query) is not str:
        raise RecordError("`path` or `query` is not a string")
    if path or not query:
        path = path.strip("/")
        return f'data["{path}"]' if path == QUERIES else path  # a client may ask for any path
    # OPA's Envoy plugin can log a query, with that document for its result.
    if _PLAIN_REFERENCE.fullmatch(query) and type(record.fields.get("result")) in (bool, dict):
        return query.removeprefix("data.").replace(".", "/")
    return QUERIES


class Replayer:
    """Compiles the candidate, and takes one record at a time. Making one raises `RegoError`.

    `build` compiles it for a host with no network.
    With `trust_inventory`, the bundles' own objects stand for the cluster. A live server would
    show a policy `allowed_env` or all, and would make its input as `front_end` does.
    """

    _record: Record  # the one in hand, whose time and calls the policy is given
    _masks: Mapping[str, list[Keys]]

    def __init__(
        self,
        build: Callable[[Host], Snapshot],
        *,
        timeout: float,
        trust_inventory: bool,
        max_items: int | None = None,
        allowed_env: Sequence[str] = (),
        shows_all_env: bool = False,
        front_end: FrontEnd = lambda record, *_: record.fields["input"],
    ) -> None:
        host = Host(
            clock_ns=self._now_ns,
            runtime=make_host().runtime | ({"config": {}} if shows_all_env else {}),
            allowed_env=frozenset(allowed_env),
            shows_all_env=shows_all_env,
        )
        self._host, self._front_end = host, front_end
        self.snapshot = build(host)
        self.warnings = self.snapshot.warnings
        policy = self.snapshot.policy
        self._policy = policy if trust_inventory else _without_cluster(policy)
        self._trust_inventory = trust_inventory
        around = partial(answer_call, self._recall)
        self._lenient = Options(timeout=timeout, around_nondeterministic=around)
        if max_items is not None:
            self._lenient = replace(self._lenient, max_items=max_items)
        self._strict = replace(self._lenient, strict_builtin_errors=True)
        setup = policy.setup
        engine = NativeEngine(structs.replace(setup, builtins=with_discretion(setup.builtins)))
        self._decision = lru_cache(1024)(partial(decision_at, engine))

    def replay(self, record: Record, path: str) -> Change | None:
        """None if the outcome is the same. Raises `UnreliableError`."""
        before, masks = logged_outcome(record), self._take(record)
        if is_filter(record):
            after = self._filter(record, path)
            is_same = same_outcome(before, after)
            return None if is_same else Change(filter_direction(before, after), before, after)
        try:
            fields = self._as_received(record, path)
        except RefusedRequestError as refusal:
            was_allowed = direction_of(path, False, before) is Direction.ALLOWED
            refused = {"allowed": False, "http_status": 400, "body": str(refusal)}
            return Change(Direction.DENIED if was_allowed else Direction.CHANGED, before, refused)
        after = self._settled(fields, path, self._strict if was_strict(before) else self._lenient)
        if "result" in masks and type(before) is not Failure:
            result = Masked(fields, "result", masks["result"])
            return _compare_with_masked(path, before, result, after)
        if same_outcome(before, after):
            return None
        return Change(direction_of(path, before, after), before, after)

    def explain(self, record: Record, path: str) -> Explanation | None:
        """Why the candidate decides as it does, if there is more to say than the outcome."""
        masked = self._take(record).get("input", [])
        try:
            input = Masked(self._as_received(record, path), "input", masked).readable()
            if path == ADMIT:
                before, inventory = logged_outcome(record), self._inventory()
                return explain_review(self.snapshot, input, before, inventory, self._lenient)
            if path not in (QUERIES, *ADMISSION_PATHS) and not is_filter(record):
                reference = as_reference(record, path)
                return self._policy.explain(reference, input, options=self._lenient)
        except (RegoError, UnreliableError, RefusedRequestError, ForeignValueError):
            pass
        return None

    def _settled(self, fields: dict[str, Any], path: str, options: Options) -> Any:
        """The outcome for the record in hand, if no masked value bears on it."""
        decide = partial(self._decide, path, options)
        if "input" in self._masks:
            return Masked(fields, "input", self._masks["input"]).settle(decide)
        try:
            return decide(fields.get("input", UNDEFINED))
        except ForeignValueError:
            raise UnreliableError(_NEEDS_MORE) from None

    def _take(self, record: Record) -> Mapping[str, list[Keys]]:
        self._record, fields = record, record.fields
        self._masks = _by_part(*fields.get("erased", ()), *fields.get("masked", ()))
        return self._masks

    def _as_received(self, record: Record, path: str) -> dict[str, Any]:
        fields = record.fields
        if type(input := fields.get("input")) is not dict or "attributes" not in input:
            return fields
        return fields | {"input": self._front_end(record, path, self._masks.get("input", ()))}

    def _now_ns(self) -> int:
        try:
            return self._record.time_ns
        except RecordError as error:
            raise UnreliableError(f"the policy needs the time, but {error}") from None

    def _recall(self, name: str, operands: Sequence[Value]) -> Value:
        result = logged_result(self._record, self._masks.get(CALLS, ()), name, operands)
        if self._record.is_from_regate and not self._host.allowed_env:
            return result  # it was logged under the limits of a Regate server
        return as_host_gives(self._host, name, operands, result)

    def _inventory(self) -> InventorySource:
        had_cluster = self._record.used_live_inventory and not self._trust_inventory
        return PastCluster() if had_cluster else self.snapshot.admission.inventory

    def _filter(self, record: Record, path: str) -> Any:
        asked, input = logged_query(record), record.fields.get("input", UNDEFINED)
        try:
            return answer_filter(self._policy, path, asked, input, self._lenient)[1]
        except ForeignValueError:
            raise UnreliableError(_NEEDS_MORE) from None
        except RegoError as error:
            return Failure(error.summary())

    def _decide(self, path: str, options: Options, input: Value) -> Any:
        try:
            if path in ADMISSION_PATHS:
                return answer_review(self.snapshot, path, input, self._inventory(), options)
            if path == QUERIES:
                return answer_query(self._policy, self._record.fields["query"], input, options)
            reference = as_reference(self._record, path)
            if options is self._strict:
                return self._policy.evaluate(reference, input, options=options)
            value = self._decision(reference)(input, self._policy.store, options)
            try:
                return value if value is UNDEFINED else to_plain(value)
            except ForeignValueError:  # a result may hand a secret on, as the logged one did
                return to_plain(as_logged(value))
        except MalformedReviewError:
            raise UnreliableError("the logged review is incomplete") from None
        except RegoError as error:
            return Failure(error.summary())
        except (RecursionError, MemoryError):
            return Failure(f"{EVAL_LIMIT_ERROR}: a value is too large or too deeply nested")


def answer_query(policy: Policy, query: str, input: Value, options: Options) -> Any:
    return [to_plain(each.bindings) for each in policy.solve(query, input, options=options)]


def as_reference(record: Record, path: str) -> str:
    """OPA logs a path as its URL had it."""
    return path if record.is_from_regate else _url_path(path)


@cached()
def _url_path(path: str) -> str:
    return url_decision_path([unquote(key) for key in path.split("/") if key])


def logged_outcome(record: Record) -> Any:
    fields = record.fields
    if not (error := fields.get("error")):
        has_no_solution = fields.get("result") is None and path_of(record) == QUERIES
        return [] if has_no_solution else fields.get("result", UNDEFINED)
    if type(error) is dict:
        error = f"{error.get('code', 'error')}: {error.get('message', '')}"
    if (message := str(error)).startswith("undefined_document"):  # from OPA's /v0/data
        return UNDEFINED
    return past_failure(message)


@lru_cache(256)
def _by_part(*pointers: str) -> Mapping[str, list[Keys]]:
    places: dict[str, list[Keys]] = {}
    for part, *keys in filter(None, map(masked_keys, pointers)):
        places.setdefault(part, []).append(tuple(keys))
    return places


def _compare_with_masked(path: str, logged: Any, result: Masked, after: Any) -> Change | None:
    """A change of direction can be told from what is left of a result. No other can."""
    if same_outcome(logged, after) and result.has_only_placeholders:
        return None
    try:
        direction = direction_of(path, result.value, after)
    except UnreliableError:
        direction = Direction.CHANGED
    if direction is Direction.CHANGED or not isinstance(result.value, dict | list):
        raise UnreliableError("the logged result is masked")
    return Change(direction, logged, after)


def _without_cluster(policy: Policy) -> Policy:
    """A policy that finds no cluster objects usually allows everything, which proves nothing."""
    analysis, data = policy.analysis, policy.store.data
    mentioned = {path[0] for usage in analysis.usage.values() for path in usage.mentions if path}
    missing = {
        root: Missing(("data", root))
        for root in _CLUSTER_ROOTS
        if root in mentioned and root not in data and root not in analysis.tree.root.children
    }
    return policy.with_data(data | missing) if missing else policy

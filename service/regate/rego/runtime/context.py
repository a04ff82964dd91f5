"""The state of one decision: its documents, its caches and its limits."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, islice
from time import monotonic
from typing import Any, Protocol, TypeVar

from regate.compat.limits import current
from regate.rego.errors import (
    EVAL_CANCEL_ERROR,
    EVAL_LIMIT_ERROR,
    BuiltinError,
    OverBudgetError,
    RegoError,
    WouldBlockError,
)
from regate.rego.location import Location
from regate.rego.runtime.host import Host
from regate.rego.values import UNDEFINED, Object, Undefined, Value, sorted_distinct

Item = TypeVar("Item")

# Steps between two looks at the clock.
_SLICE = 256
_FOREVER = 1e9  # seconds. Infinity would not survive a subtraction.


class Job(Protocol):
    """How a scheduler keeps hold of a decision that runs on one of its threads."""

    def checkpoint(self) -> None:
        """Called often while it computes. May pause it, or raise to abandon it."""

    def before_blocking(self) -> None:
        """Called before it waits, so that another may compute meanwhile. May raise too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """How to evaluate. One instance can serve any number of decisions."""

    timeout: float = 5.0  # seconds, then `eval_cancel_error`
    # Seconds, then `OverBudgetError`, which a built-in that would block also raises.
    inline_budget: float | None = None
    max_items: int = 10_000_000  # in a collection that a decision builds
    strict_builtin_errors: bool = False
    on_print: Callable[[Location, str], None] | None = None
    on_builtin_error: Callable[[RegoError], None] | None = None
    now_ns: int | None = None  # the decision's time, in place of the clock's
    # Stands in for each call of a non-deterministic built-in, to record it or to replay it. It is
    # given the name, the operands, and a function that makes the real call.
    around_nondeterministic: Callable[[str, Sequence[Value], Callable[[], Value]], Value] | None = (
        None
    )
    job: Job | None = None
    # For plans that follow OPA's order, such as those of a trace or a profile.
    indexing: bool = True  # skip the definitions that OPA's rule index skips
    early_exit: bool = True  # stop at a rule's first solution, if no other could differ

    # Worked out once, rather than for each decision.
    patience: float = field(init=False, repr=False)  # seconds until either time limit
    first_slice: int = field(init=False, repr=False)
    watches_errors: bool = field(init=False, repr=False)  # a failing built-in is not just undefined

    def __post_init__(self) -> None:
        budget = self.timeout if self.inline_budget is None else self.inline_budget
        watches = self.strict_builtin_errors or self.on_builtin_error is not None
        object.__setattr__(self, "patience", min(budget, self.timeout, _FOREVER))
        object.__setattr__(self, "first_slice", _SLICE if self.max_items > _SLICE else 0)
        object.__setattr__(self, "watches_errors", watches)

    def before_blocking(self) -> None:
        """Call before waiting on anything, so that an inline decision moves to a thread."""
        if self.inline_budget is not None:
            raise WouldBlockError
        if self.job:
            self.job.before_blocking()


class Store:
    """Base data, and what has been computed from it alone."""

    __slots__ = ("data", "host", "memo")

    def __init__(self, data: Object, host: Host) -> None:
        self.data = data
        self.host = host
        self.memo: dict[Any, Any] = {}


class Context:
    """Passed to every generated function, and to built-ins that ask for it.

    Generated loops subtract their length from `steps`, and call `meter` once it is negative.
    After a built-in, which can take any time, generated code compares the clock with `alarm`.
    """

    __slots__ = ("_cache", "_spent", "alarm", "input", "memo", "options", "steps", "store")

    def __init__(self, input: Value, store: Store, options: Options) -> None:
        self.input = input
        self.store = store
        self.options = options
        self.memo: dict[Any, Any] = {}
        self.steps = options.first_slice
        self.alarm = monotonic() + options.patience
        self._spent = 0
        self._cache: dict[Any, Any] | None = None

    def continue_from(self, parent: "Context") -> None:
        """Become part of the parent's decision, under its clock."""
        parent.check_time()
        self.alarm, self._spent, self._cache = parent.alarm, parent._spent, parent.cache

    @property
    def host(self) -> Host:
        return self.store.host

    @property
    def cache(self) -> dict[Any, Any]:
        """For built-ins whose answer must not change within a decision, even under `with`."""
        if self._cache is None:
            self._cache = {}
        return self._cache

    def now_ns(self) -> int:
        """The decision's one reading of the clock."""
        now: int | None = self.cache.get("now", self.options.now_ns)
        if now is None:
            now = self.cache["now"] = self.host.clock_ns()
        return now

    def seconds_left(self) -> float:
        options = self.options
        return options.timeout - options.patience + self.alarm - monotonic()

    def before_blocking(self) -> None:
        self.options.before_blocking()

    def check_time(self) -> None:
        if job := self.options.job:
            job.checkpoint()
        if monotonic() <= self.alarm:
            return
        if self.seconds_left() > 0 and self.options.inline_budget is not None:
            raise OverBudgetError
        message = f"evaluation passed its time limit of {self.options.timeout:g} s"
        raise RegoError(EVAL_CANCEL_ERROR, message)

    def reserve(self, items: int) -> None:
        """Call before building a collection that can be far larger than the operands."""
        self._check_size(items)
        if items > 100 * _SLICE and self.options.inline_budget is not None:
            raise OverBudgetError
        self.steps -= items
        if self.steps < 0:
            self.refill()

    def refill(self) -> None:
        self.check_time()
        self._spent += _SLICE - self.steps
        # A collection grows by at most one item a step, so until here none can be too big.
        self.steps = _SLICE if self._spent + _SLICE < self.options.max_items else 0

    def meter(self, items: Collection[Item], built: Sized = ()) -> Iterable[Item]:
        """The same items, watching the clock and the size of what the loop has `built`."""
        self.refill()
        if self.steps == 0 and len(built) + len(items) > self.options.max_items:
            return self._one_by_one(items, built)
        return items if len(items) <= _SLICE else chain.from_iterable(self._in_slices(items))

    def _in_slices(self, items: Collection[Item]) -> Iterator[Iterable[Item]]:
        rest = iter(items)
        for _ in range(0, len(items), _SLICE):
            self.check_time()
            yield islice(rest, _SLICE)

    def _one_by_one(self, items: Collection[Item], built: Sized) -> Iterator[Item]:
        for item in items:
            yield item
            self._check_size(len(built))
            self.check_time()

    def _check_size(self, items: int) -> None:
        if items > self.options.max_items:
            message = f"a collection passed the limit of {self.options.max_items:,} items"
            raise RegoError(EVAL_LIMIT_ERROR, message)

    def builtin_failed(self, cause: BuiltinError, name: str, location: Location) -> Undefined:
        options = self.options
        if options.watches_errors:
            error = RegoError(cause.code, f"{name}: {cause}", location)
            if options.on_builtin_error:
                options.on_builtin_error(error)
            if options.strict_builtin_errors:
                raise error from None
        return UNDEFINED


class _Unset(Context):
    __slots__ = ()
    __init__ = object.__init__


def as_decision(
    rule: Callable[[Context], Value],
    *,
    is_quick: bool = False,
    order: Callable[[Value], Any] | None = None,
) -> Callable[[Value, Store, Options], Value]:
    """Runs the rule in a new context. A quick one reaches nothing that looks for its limits.

    With `order`, the rule lists the members of a set, which are then sorted by that key.
    """

    def decide(input: Value, store: Store, options: Options) -> Value:
        # `Context()` and `run_within`, written out: the calls cost a tenth of a small decision.
        context = _Unset()
        context.input = input
        context.store = store
        context.options = options
        context.memo = {}
        context.steps = options.first_slice
        context.alarm = monotonic() + options.patience
        context._spent = 0
        context._cache = None
        if is_quick:
            value = rule(context)
            return sorted_distinct(value, order) if order and len(value) > 1 else value
        (stack := current.limits).append(context)
        try:
            value = rule(context)
            return sorted_distinct(value, order) if order and len(value) > 1 else value
        finally:
            stack.pop()

    return decide

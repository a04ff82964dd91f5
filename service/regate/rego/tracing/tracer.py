"""Traces a decision by making it a second time, with probes. Only the first time counts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from time import monotonic

from regate.compat.limits import current, run_within
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import extend
from regate.rego.errors import EVAL_CANCEL_ERROR, ForeignValueError, RegoError
from regate.rego.location import NOWHERE
from regate.rego.query import QueryText
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.syntax.nodes import Constant, Expr, Unify, Var
from regate.rego.tracing.event_probes import EventPlanner
from regate.rego.tracing.events import Event, EventLog, Mode, TraceStoppedError, last_note
from regate.rego.tracing.probes import ProbedProgram, observed_context
from regate.rego.values import Value, to_key

# Of the time that the decision left. The rest is a margin, so that a trace makes none late.
_SHARE_OF_TIME = 0.5
_OUT_OF_TIME = "it ran out of time"


class Recording:
    """What a decision learns from outside. Make it under `options`, and then it can be traced."""

    def __init__(self, options: Options, store: Store) -> None:
        now = store.host.clock_ns() if options.now_ns is None else options.now_ns
        self._around = options.around_nondeterministic
        self._deadline = monotonic() + options.timeout
        self._calls: list[tuple[str, Sequence[Value], Value]] = []
        self.options = replace(options, now_ns=now, around_nondeterministic=self._record)

    def replay_options(self) -> Options:
        """Under these nothing is sent, printed or logged."""
        return replace(
            self.options,
            timeout=(self._deadline - monotonic()) * _SHARE_OF_TIME,
            strict_builtin_errors=False,
            on_print=None,
            on_builtin_error=None,
            around_nondeterministic=self._recall,
        )

    def _record(self, name: str, operands: Sequence[Value], call: Callable[[], Value]) -> Value:
        result = self._around(name, operands, call) if self._around else call()
        self._calls.append((name, operands, result))
        return result

    @cached_property
    def _results(self) -> dict[object, Value]:
        return {(name, *map(to_key, given)): result for name, given, result in self._calls[::-1]}

    def _recall(self, name: str, operands: Sequence[Value], _: Callable[[], Value]) -> Value:
        if name == "time.now_ns":
            return self.options.now_ns
        if (key := (name, *map(to_key, operands))) not in self._results:
            raise TraceStoppedError(f"the decision did not need this call of {name}")
        return self._results[key]


class Tracer:
    """Safe to share between threads. It compiles a rule when a trace can first reach it."""

    def __init__(self, analysis: Analysis) -> None:
        self._program = ProbedProgram(analysis, EventPlanner, _require_time)

    def trace(
        self, query: QueryText, input: Value, store: Store, decided: Recording, mode: Mode
    ) -> list[Event]:
        """A trace that cannot be finished ends in a note that says why."""
        log = EventLog(mode)
        context = observed_context(input, store, decided.replay_options(), log)
        try:
            run_within(context, lambda: self._program.solver(query)(context))
            log.return_to(None)
        except TraceStoppedError as error:
            reason = str(error)
        except RegoError as error:
            reason = _OUT_OF_TIME if error.code == EVAL_CANCEL_ERROR else error.summary()
        except (RecursionError, MemoryError, ForeignValueError):
            reason = "a value is too large, too deeply nested, or not JSON"
        else:
            return log.events
        return [*log.events, last_note(reason, NOWHERE)]

    def trace_document(
        self, keys: Sequence[Value], input: Value, store: Store, decided: Recording, mode: Mode
    ) -> list[Event]:
        """As in OPA, the query is `data.a.b = _`."""
        document = extend(Var("data", NOWHERE), [Constant(key, NOWHERE) for key in keys], NOWHERE)
        query = QueryText((Expr(Unify(document, Var("_", NOWHERE)), NOWHERE),))
        return self.trace(query, input, store, decided, mode)


def _require_time(_: object) -> None:
    """Unlike `check_time`, it never pauses the thread, which holds the compiler's lock."""
    context = current.limits[-1]
    if isinstance(context, Context) and context.seconds_left() < 0:
        raise TraceStoppedError(_OUT_OF_TIME)

"""`LivePolicy`: the server's loading, deciding and decision log, inside an application.

A fork leaves every thread behind. So it waits until no reload is under way, and the child starts
threads of its own over the policy that it has inherited. It compiles and downloads nothing anew.
"""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from threading import Lock, local
from typing import Any, Self

from regate import answers
from regate.decisions.decider import Decider
from regate.decisions.decision import Decision
from regate.decisions.filtering import FilterWork
from regate.decisions.scheduler import Scheduler
from regate.decisions.work import Answer, Work
from regate.filters.filter import Filter
from regate.filters.queries import FilterQuery
from regate.fronts.errors import StartError
from regate.logs import Logger
from regate.rego.errors import EVAL_INPUT_ERROR, RegoError
from regate.rego.explain.explanation import Explanation
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED, Value, to_plain
from regate.rego.values.json_codec import DecodeError, normalise
from regate.server.decision_logs import DecisionLogs, check_collector
from regate.server.loading import Loader
from regate.server.settings.documents import ConfigError
from regate.server.settings.groups import Settings
from regate.server.settings.keywords import embedded_settings, ignored, with_keywords
from regate.store.status import Status

STOPPED_ERROR = "policy_stopped_error"

_UNNOTICED_FORK = (
    "this process was forked without Python's fork hooks, so its policy would never be reloaded: "
    "make the LivePolicy after the fork"
)

log = Logger()


class LivePolicy:
    """Follows bundles as `regate serve` does. Safe to share between threads, and across a fork.

    `settings` are the keys of a configuration, and outrank those in the file `config`. A bad one
    raises `ValueError`. A first load that fails raises `RegoError`, as does a decision.
    """

    _logs: DecisionLogs
    _refusal: str  # why it makes no more decisions

    def __init__(
        self,
        *bundles: str | os.PathLike[str],
        config: str | os.PathLike[str] | None = None,
        builtins: Iterable[Callable[..., Any]] = (),
        **settings: Any,
    ) -> None:
        file = None if config is None else os.fspath(config)
        given = embedded_settings([os.fspath(each) for each in bundles], file, settings)
        with ExitStack() as cleanup, _as_config_error():
            self._loader = Loader(given, cleanup, builtins=_functions(builtins))
            self._loader.load()
            check_collector(self._loader.settings)
            self._loader.metric_sources.append(lambda: self._logs.metrics())
            self._prepare()
            cleanup.callback(self._close_logs)
            cleanup.enter_context(self._loader.reconfigurations.subscribed(self._configure))
            self._loader.start()
            self._cleanup = cleanup.pop_all()
        _OPEN[self] = None

    def evaluate(self, path: str, input: Any = UNDEFINED) -> Any:
        """The document at a path as plain JSON, or `UNDEFINED`."""
        return self.decide(path, input).result

    def decide(self, path: str, input: Any = UNDEFINED) -> answers.Decision:
        """The same with its ID and revision, as the client gives it."""
        return self._answer(_Deciding(path, input, self._loader.settings))

    def filter(
        self,
        path: str,
        input: Any = UNDEFINED,
        *,
        unknowns: Sequence[str] = (),
        mask_rule: str = "",
    ) -> Filter:
        """The rows for which a rule is true, as `Policy.filter` gives them. It is logged too."""
        if isinstance(unknowns, str):
            raise TypeError(f"unknowns is a list, such as [{unknowns!r}]")
        work = _Filtering(path, input, self._loader.settings)
        work.filter = FilterQuery.of(list(unknowns), {"maskRule": mask_rule})
        return self._answer(work)

    def explain(self, path: str, input: Any = UNDEFINED) -> Explanation:
        """Decides, and says why."""
        return self._answer(_Explaining(path, input, self._loader.settings))

    def status(self) -> Status:
        """What is live in this process, and whether a newer revision has failed to load."""
        return self._loader.live.store.status

    def close(self) -> None:
        """Stops following, and delivers the last records. It makes no decision after that."""
        self._refusal = self._refusal or "the LivePolicy is closed"
        if _OPEN.pop(self, self) is None and self._pid == os.getpid():
            self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answer(self, work: Work[Answer]) -> Answer:
        self._check_running()
        answer = self._decider.decide_here(work)
        self._check_running()  # if it was closed meanwhile, this decision is in no log
        return answer

    def _check_running(self) -> None:
        if refusal := _UNNOTICED_FORK if self._pid != os.getpid() else self._refusal:
            raise RegoError(STOPPED_ERROR, refusal)

    def _prepare(self) -> None:
        """What each process has of its own: its decision IDs, and its records."""
        settings, store = self._loader.settings, self._loader.live.store
        self._pid, self._refusal, self._logging = os.getpid(), "", Lock()
        self._decider = Decider(store, Scheduler(settings.limits), observers=[self._observe])
        self._logs = DecisionLogs(settings, self._decider.scheduler.options)

    def _configure(self, settings: Settings) -> None:
        if settings.decision_log_url or settings.status_url:
            # Or else a thread would, and an import that a fork interrupts never ends in the child.
            import_module("regate.net.client")
        with self._logging:
            self._logs.configure(settings)
        is_on = settings.is_logging_decisions
        self._decider.records_builtins = is_on and settings.decision_log_builtins
        self._loader.live.store.set_warnings("embedding", ignored(settings))

    def _observe(self, decision: Decision) -> None:
        with self._logging:  # a log takes its decisions from one thread at a time
            if current := self._logs.current:
                current.observe(decision)

    def _close_logs(self) -> None:
        self._logs.close()

    def _resume_in_child(self) -> None:
        """The parent delivers the records that were waiting."""
        self._loader.forget_threads()
        self._prepare()
        try:
            self._configure(self._loader.settings)
            self._loader.start()
        except (StartError, RuntimeError) as error:  # the second, if no thread can be started
            self._refusal = f"it could not go on after a fork: {with_keywords(str(error))}"
            log.error("the LivePolicy has stopped", error=self._refusal)


class _Asking(Work[Answer]):
    def __init__(self, path: str, input: Any, settings: Settings) -> None:
        self.path, self._input, self._depth = path, input, settings.max_depth

    def read(self) -> Value:
        """As the client would send it, so that the log holds exactly what was decided on."""
        if self._input is UNDEFINED:
            return UNDEFINED
        try:
            return to_plain(normalise(self._input, max_depth=self._depth))
        except DecodeError as error:
            raise RegoError(EVAL_INPUT_ERROR, f"input is not JSON: {error}") from None

    def answer(self, decision: Decision) -> Answer:
        if decision.error:
            raise decision.error
        return self.success(decision)

    def success(self, decision: Decision) -> Answer:
        raise NotImplementedError


class _Deciding(_Asking[answers.Decision]):
    def success(self, decision: Decision) -> answers.Decision:
        return answers.Decision(
            result=decision.result, decision_id=decision.id, revision=decision.snapshot.revision
        )


class _Filtering(_Asking[Filter], FilterWork[Filter]):
    def success(self, decision: Decision) -> Filter:
        return self.allowed


class _Explaining(_Asking[Explanation]):
    def evaluate(self, decision: Decision, options: Options) -> Explanation:
        return decision.snapshot.policy.explain(self.path, decision.input, options=options)

    def conclude(self, decision: Decision, outcome: Explanation) -> None:
        decision.result, self._explanation = outcome.result, outcome

    def success(self, decision: Decision) -> Explanation:
        return self._explanation


def _functions(builtins: Iterable[Callable[..., Any]]) -> list[Callable[..., Any]]:
    if not all(map(callable, functions := list(builtins))):
        raise ConfigError("LivePolicy: builtins: expected functions, as `load_builtins` gives")
    return functions


@contextmanager
def _as_config_error() -> Iterator[None]:
    try:
        yield
    except StartError as error:
        raise ConfigError(f"LivePolicy: {with_keywords(str(error))}") from None


class _Forks(local):
    """For each thread, what it holds while it forks."""

    def __init__(self) -> None:
        self.held = ExitStack()


_OPEN: dict[LivePolicy, None] = {}  # in order, so that two threads that fork lock them alike
_FORKS = _Forks()


def _before_fork() -> None:
    for policy in _OPEN.copy():
        _FORKS.held.enter_context(policy._loader.between_reloads())


def _after_fork() -> None:
    _FORKS.held.close()


def _after_fork_in_child() -> None:
    _after_fork()
    for policy in _OPEN.copy():
        policy._resume_in_child()


@atexit.register
def _close_all() -> None:
    for policy in _OPEN.copy():
        policy.close()


# It runs after the hook of `regate.compat.forks`, which the imports above have registered.
os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)

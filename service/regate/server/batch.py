"""Decides on a batch of inputs as a server would, with no port, and then stops."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager

from regate.decisions.decider import Decider
from regate.decisions.decision import Decision
from regate.decisions.scheduler import Scheduler
from regate.decisions.work import Work
from regate.rego.values import Value
from regate.server.loading import Loader
from regate.server.logs import configure_logging_from
from regate.server.observers import Observers
from regate.server.settings.groups import Settings


class _Input(Work[Decision]):
    def __init__(self, path: str, input: Value, deadline: float | None) -> None:
        self.path, self._input, self.deadline = path, input, deadline

    def read(self) -> Value:
        return self._input

    def answer(self, decision: Decision) -> Decision:
        return decision


@asynccontextmanager
async def deciding(
    settings: Settings, path: str | None, deadline: float | None
) -> AsyncIterator[Callable[[Value], Awaitable[Decision]]]:
    """All decisions read one revision. On leaving, the decision log is delivered.

    Raises `RegoError` or `StartError` if the policy cannot be loaded.
    """
    configure_logging_from(settings)
    async with AsyncExitStack() as cleanup:
        loader = Loader(settings, cleanup.enter_context(ExitStack()))
        loader.load()
        settings = loader.settings  # with what discovery has found
        decider = Decider(loader.live.store, Scheduler(settings.limits))
        cleanup.callback(decider.scheduler.close)
        Observers(settings, decider, None, None, cleanup).configure(settings)
        await loader.follow()
        yield lambda input: decider.decide(
            _Input(path or settings.default_decision, input, deadline)
        )

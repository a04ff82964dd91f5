"""What every framework's guard does: ask, and let a request through only if the result is true."""

from collections.abc import Awaitable, Callable
from http import HTTPStatus
from inspect import iscoroutinefunction
from typing import Any, Protocol

from regate.answers import ClientError, Decision
from regate.logs import Logger
from regate.rego.errors import EVAL_INPUT_ERROR, RegoError
from regate.rego.paths import path_keys

log = Logger()


class Decides(Protocol):
    """A `LivePolicy`, a `Client` or an `AsyncClient`."""

    def decide(self, path: str, input: Any, /) -> Decision | Awaitable[Decision]: ...


class RefusedError(Exception):
    """It says no more than its status, since a reason could reveal policy or data."""

    def __init__(self, status: HTTPStatus) -> None:
        self.status = status


class Guard:
    """Its checks raise `RefusedError`: 403 for a denial, and 503 if there was no decision."""

    def __init__(self, policy: Decides, path: str) -> None:
        if not hasattr(policy, "decide"):
            raise TypeError(f"expected a LivePolicy or a client, not {type(policy).__name__}")
        path_keys(path)  # a malformed one fails now, and not at the first request
        self._decide: Callable[[str, Any], Any] = policy.decide
        self._path = path
        self.is_async = iscoroutinefunction(policy.decide)

    def check(self, input: Any) -> Decision:
        try:
            return _allowed(self._decide(self._path, _given(input)))
        except (RegoError, ClientError) as error:
            raise self._undecided(error) from None

    async def check_async(
        self, input: Any, on_thread: Callable[[Callable[[], Decision]], Awaitable[Decision]]
    ) -> Decision:
        """A policy may wait, as in `http.send`, so it is never evaluated on the event loop."""
        if not self.is_async:
            return await on_thread(lambda: self.check(input))
        try:
            return _allowed(await self._decide(self._path, _given(input)))
        except (RegoError, ClientError) as error:
            raise self._undecided(error) from None

    def _undecided(self, error: Exception) -> RefusedError:
        log.error(
            "no decision was made, so the request is refused", path=self._path, error=str(error)
        )
        return RefusedError(HTTPStatus.SERVICE_UNAVAILABLE)


def _given(input: Any) -> Any:
    """After a forgotten `return`, no `deny` rule would fire."""
    if input is None:
        raise RegoError(EVAL_INPUT_ERROR, "the input function returned None")
    return input


def _allowed(decision: Decision) -> Decision:
    if decision.result is not True:
        raise RefusedError(HTTPStatus.FORBIDDEN)
    return decision

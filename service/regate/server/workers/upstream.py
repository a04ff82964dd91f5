"""The supervisor, as a worker sees it."""

import asyncio
import os
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import structlog

from regate.server.workers.link import Handler, Link

log = structlog.get_logger()


class Upstream:
    _link: Link
    gone: asyncio.Task[None]  # done once the supervisor has died

    def __init__(self) -> None:
        self._followers: dict[str, Callable[[Any], object]] = {}
        # One thread for all feeds, so that a policy never overtakes the inventory that it reads.
        self._applying = ThreadPoolExecutor(1, thread_name_prefix="regate-follow")
        self._handlers: dict[str, Handler] = {
            "ping": lambda: None,
            "change": lambda name, change: self._applying.submit(self._apply, name, change),
            "catch up": self._caught_up,
        }
        self.is_busy = False  # while true, memory may hold two revisions

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        upstream = cls()
        upstream._link = await Link.over(end, upstream._handlers)
        upstream.gone = asyncio.create_task(upstream._link.run())
        return upstream

    async def follow(self, name: str, apply: Callable[[Any], object]) -> None:
        """Have `apply` called, on a thread, with each item of a feed. Returns after the first."""
        self._followers[name] = apply
        await self.ask("follow", name)
        await self._caught_up()

    async def ask(self, name: str, *arguments: object) -> Any:
        """Call what was given to `WorkerPool.answer`. Raises `LinkClosedError` too."""
        return await self._link.ask(name, *arguments)

    def answer(self, name: str, handler: Handler) -> None:
        """For `WorkerPool.ask_all`."""
        self._handlers[name] = handler

    async def enlist(self) -> None:
        """Call before taking traffic: later changes wait for us, and earlier ones are applied."""
        await self.ask("enlist")
        await self._caught_up()

    def close(self) -> None:
        self._handlers |= dict.fromkeys(["change", "catch up"], lambda *_: None)
        self._applying.shutdown(wait=False, cancel_futures=True)

    def _caught_up(self) -> asyncio.Future[None]:
        return asyncio.wrap_future(self._applying.submit(lambda: None))

    def _apply(self, name: str, change: object) -> None:
        self.is_busy = True
        try:
            self._followers[name](change)
        except BaseException as error:
            # Going on would mean answering from other policy or data than the rest.
            log.error("a worker could not follow a change", feed=name, error=str(error))
            os._exit(1)
        self.is_busy = False

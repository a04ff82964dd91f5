"""One worker, as the supervisor sees it."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

from regate.server.workers.link import Link, LinkClosedError

_PING_SECONDS = 1.0
# Counted rather than timed, so that a pause of the whole machine condemns no worker.
_MISSED_PINGS = 30
_EXIT_SECONDS = 5.0


class WorkerProcess:
    link: Link

    def __init__(self, number: int, end: socket.socket, inherited: Sequence[int]) -> None:
        self.number = number
        self.is_current = False  # once true, every change waits for it
        self.is_serving = False
        self.failure: str | None = None
        self._subscriptions = ExitStack()
        # Not the loop's executor, which writes can fill while they wait for a long reload.
        self._waiting = ThreadPoolExecutor(1, thread_name_prefix="regate-worker")
        # A new interpreter and not a fork, which neither gRPC nor our own threads would survive.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "regate.server.workers", str(end.fileno())],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            pass_fds=[end.fileno(), *inherited],
            start_new_session=True,  # Ctrl-C is for the supervisor to pass on
        )
        self.pid = self._process.pid

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self, reason: str) -> None:
        self.failure = self.failure or reason
        self._process.kill()

    async def subscribe(self, subscription: AbstractContextManager[object]) -> None:
        """Enter it, for as long as the worker lives."""
        await self._off_loop(self._subscriptions.enter_context, subscription)

    async def run(self) -> str:
        """Answer it until it has exited, and tell why it did."""
        watchdog = asyncio.create_task(self._kill_if_stuck())
        try:
            await self.link.run()
            with suppress(subprocess.TimeoutExpired):
                await self._off_loop(self._process.wait, _EXIT_SECONDS)
        finally:
            watchdog.cancel()
            self._process.kill()
        status = await self._off_loop(self._process.wait)
        await self._off_loop(self._subscriptions.close)
        self._waiting.shutdown(wait=False)
        return self.failure or _describe(status)

    async def _off_loop(self, call: Callable[..., Any], *arguments: object) -> Any:
        return await asyncio.wrap_future(self._waiting.submit(call, *arguments))

    async def _kill_if_stuck(self) -> None:
        """Otherwise it would keep its share of the connections, and hold up every change."""
        while True:
            ping = asyncio.create_task(self._ping())
            for _ in range(_MISSED_PINGS):
                await asyncio.sleep(_PING_SECONDS)
                if ping.done():
                    break
            else:
                return self.kill("it stopped answering")

    async def _ping(self) -> None:
        with suppress(LinkClosedError):
            await self.link.ask("ping")


def _describe(status: int) -> str:
    if status < 0:
        return f"signal {-status} ({signal.strsignal(-status)})"
    return f"exit status {status}"

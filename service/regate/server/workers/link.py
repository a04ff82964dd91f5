"""Calls in both directions between two processes, over a socket pair.

The messages are pickles. That is safe only because nothing else can reach a socket pair.
"""

import asyncio
import pickle
import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from gc import get_referents
from inspect import isawaitable
from itertools import count
from typing import Any, Self, TypeAlias

# Called on the event loop, in the order of arrival. It may return an awaitable.
Handler: TypeAlias = Callable[..., Any]

_LENGTH_BYTES = 8
_RESULT, _ERROR = "result", "error"


class LinkClosedError(Exception):
    """The other process has gone."""


class Link:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        handlers: Mapping[str, Handler],
    ) -> None:
        self._reader, self._writer = reader, writer
        self._handlers = handlers
        self._loop = asyncio.get_running_loop()
        self._numbers = count(1)
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._answering: set[asyncio.Task[None]] = set()

    @classmethod
    async def over(cls, end: socket.socket, handlers: Mapping[str, Handler]) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end), handlers)

    def tell(self, name: str, *arguments: object) -> None:
        """Call a handler of the other process, from any thread, without waiting."""
        self._send(0, name, arguments)

    async def ask(self, name: str, *arguments: object) -> Any:
        """What that handler returns or raises. Raises `LinkClosedError` too."""
        if self._writer.is_closing():
            raise LinkClosedError
        number = next(self._numbers)
        answer = self._asked[number] = self._loop.create_future()
        try:
            self._send(number, name, arguments)
            return await answer
        finally:
            del self._asked[number]

    async def run(self) -> None:
        """Handle messages until either end closes."""
        try:
            with suppress(EOFError, ConnectionError):
                while True:
                    self._dispatch(*await self._receive())
        finally:
            self._writer.close()
            for answer in self._asked.values():
                if not answer.done():
                    answer.set_exception(LinkClosedError())

    async def _receive(self) -> Any:
        length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
        return pickle.loads(await self._reader.readexactly(length))[-1]

    def _dispatch(self, number: int, name: str, content: Any) -> None:
        if name in (_RESULT, _ERROR):
            if (answer := self._asked.get(number)) and not answer.done():
                (answer.set_result if name == _RESULT else answer.set_exception)(content)
        elif not number:
            self._handlers[name](*content)
        else:
            try:
                outcome = self._handlers[name](*content)
            except Exception as error:
                self._send(number, _ERROR, error)
            else:
                task = asyncio.create_task(self._answer(number, outcome))
                self._answering.add(task)
                task.add_done_callback(self._answering.discard)

    async def _answer(self, number: int, outcome: Awaitable[object] | object) -> None:
        try:
            self._send(number, _RESULT, await outcome if isawaitable(outcome) else outcome)
        except Exception as error:
            self._send(number, _ERROR, error)

    def _send(self, number: int, name: str, content: object) -> None:
        message = _pickled((number, name, content))
        # Even on the loop's own thread, so that no message overtakes one from another thread.
        self._loop.call_soon_threadsafe(self._write, message)

    def _write(self, message: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.writelines([len(message).to_bytes(_LENGTH_BYTES), message])


def _pickled(message: object) -> bytes:
    """A list that ends with the message."""
    try:
        return pickle.dumps([message], pickle.HIGHEST_PROTOCOL)
    except RecursionError:
        # JSON can nest deeper than pickle recurses, but pickle does not enter a part twice.
        parts, seen = [message], set()
        for part in parts:
            for child in get_referents(part):
                nests = isinstance(child, dict | list | tuple) or is_dataclass(type(child))
                if nests and id(child) not in seen:
                    seen.add(id(child))
                    parts.append(child)
        return pickle.dumps(parts[::-1], pickle.HIGHEST_PROTOCOL)

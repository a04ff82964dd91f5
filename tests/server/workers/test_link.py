import asyncio
import socket
import sys
from contextlib import asynccontextmanager

import pytest

from regate.admission.inventory.changes import Changed
from regate.server.workers.link import Link, LinkClosedError
from regate.store.writes import PutData


@asynccontextmanager
async def linked(**handlers):
    """A link, and the task that answers it with these handlers."""
    near, far = [await Link.over(end, handlers) for end in socket.socketpair()]
    tasks = [asyncio.create_task(link.run()) for link in (near, far)]
    yield near, tasks[1]
    tasks[0].cancel()
    await asyncio.wait(tasks)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        pytest.param(lambda x: [Changed(x)], lambda batch: batch[0].object, id="inventory"),
        pytest.param(lambda x: PutData(("a",), x), lambda write: write.value, id="write"),
    ],
)
def test_a_value_may_nest_deeper_than_pickle_recurses(wrap, unwrap):
    async def echo(message):
        async with linked(echo=lambda it: it) as (link, _):
            return await link.ask("echo", message)

    value, depth = "core", sys.getrecursionlimit()
    for _ in range(depth):
        value = {"a": [value]}
    value = unwrap(asyncio.run(echo(wrap(value))))
    for _ in range(depth):
        value = value["a"][0]
    assert value == "core"


def test_a_question_ends_when_the_other_side_does():
    async def ask():
        async with linked(die=lambda: far.cancel() and asyncio.Future()) as (link, far):
            for _ in range(2):
                with pytest.raises(LinkClosedError):
                    await link.ask("die")

    asyncio.run(ask())

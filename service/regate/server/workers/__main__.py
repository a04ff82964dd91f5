"""The life of a worker. Its one argument is the descriptor of its end of the link."""

import asyncio
import pickle
import socket
import sys
from contextlib import suppress
from dataclasses import replace

import structlog
import uvloop

from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.server.interpreter import collect_when_heap_grows, tune_interpreter
from regate.server.logs import configure_logging
from regate.server.run import listening, serving, stop_on_signals
from regate.server.security import read_security
from regate.server.settings import Settings
from regate.server.wiring import make_builder, make_listeners
from regate.server.workers.link import LinkClosedError
from regate.server.workers.policies import follow_policy
from regate.server.workers.supervisor import Supervisor

log = structlog.get_logger()


async def _main(end: socket.socket) -> int:
    supervisor = await Supervisor.over(end)
    try:
        with suppress(LinkClosedError):
            pickled, grpc, http = await supervisor.ask("settings")
            await _work(replace(pickle.loads(pickled), grpc=grpc, http=http), supervisor)
    except Exception as error:
        reason = str(error) if isinstance(error, RegoError | StartError) else repr(error)
        with suppress(LinkClosedError):
            await supervisor.ask("failed", reason)
        return 1
    finally:
        supervisor.close()
    return 0


async def _work(settings: Settings, supervisor: Supervisor) -> None:
    number = await supervisor.ask("number")
    configure_logging(level=settings.log_level, format=settings.log_format)
    _name_in_log(number)
    security = read_security(settings, {})  # the supervisor has warned of open ports
    builder = make_builder(settings)
    tune_interpreter()
    live = await follow_policy(supervisor, "policy", builder)
    async with serving(settings, builder, live, supervisor) as server:
        server.run_in_background(collect_when_heap_grows(lambda: supervisor.busy))
        await supervisor.enlist()
        shutdown = server.backend.shutdown
        stop_on_signals(shutdown)
        supervisor.gone.add_done_callback(lambda _: shutdown.begun.set())
        async with listening(make_listeners(server, security), shutdown, settings.shutdown_grace):
            await supervisor.ask("serving")
            await shutdown.begun.wait()
            # With no supervisor the policy would go stale, so the delay is cut short.
            await asyncio.wait([supervisor.gone], timeout=settings.shutdown_delay)
            if supervisor.gone.done():
                log.error("the supervisor has died, so this worker stops")


def _name_in_log(number: int) -> None:
    processors = structlog.get_config()["processors"]
    structlog.configure(processors=[lambda _, __, event: {**event, "worker": number}, *processors])


if __name__ == "__main__":
    _end = socket.socket(fileno=int(sys.argv[1]))
    _end.set_inheritable(False)
    sys.exit(uvloop.run(_main(_end)))

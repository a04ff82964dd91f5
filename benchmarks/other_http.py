"""`python -m benchmarks.other_http uvicorn|granian-asgi|granian-rsgi|own BUNDLE PORT`.

Regate's own REST routes behind each HTTP server, with no framework, and at its fastest settings.
"""

import asyncio
import sys

import uvloop

from regate.bundles import read_files
from regate.decisions.decider import Decider
from regate.decisions.limits import Limits
from regate.decisions.scheduler import Scheduler
from regate.fronts.addresses import TcpAddress
from regate.fronts.http import Request, Response
from regate.fronts.http.compression import Gzip
from regate.fronts.http.connection import Port
from regate.fronts.http.health import health_route
from regate.fronts.http.listener import HttpListener
from regate.fronts.http.router import Router
from regate.fronts.lifecycle import Backend, Shutdown
from regate.fronts.rest.documents import document_routes
from regate.net import make_host
from regate.server.interpreter import tune_interpreter
from regate.store.live import PolicyStore
from regate.store.snapshot import SnapshotBuilder

HOST = "127.0.0.1"
LIMITS = Limits(
    request_bytes=1 << 24,
    depth=256,
    batch=1,
    seconds=5,
    items=10**7,
    compute_threads=4,
    wait_threads=4,
)


def make_router():
    snapshot = SnapshotBuilder(host=make_host()).build([read_files(sys.argv[2])])
    decider = Decider(PolicyStore(snapshot), Scheduler(LIMITS))
    backend = Backend(decider=decider, limits=LIMITS, shutdown=Shutdown())
    tune_interpreter()
    return Router(
        [
            *document_routes(backend, default_decision="x", gzip=Gzip()),
            health_route(backend.shutdown),
        ]
    )


class App:
    def __init__(self):
        self.router = make_router()

    async def answer(self, *request):
        answer = self.router.answer(Request(*request))
        return answer if isinstance(answer, Response) else await answer

    async def asgi(self, scope, receive, send):
        body = (await receive())["body"]  # these requests fit in one piece
        answer = await self.answer(scope["method"], scope["path"], "", scope["headers"], body)
        length = b"%d" % len(answer.body)
        headers = [(b"content-type", b"application/json"), (b"content-length", length)]
        await send({"type": "http.response.start", "status": answer.status, "headers": headers})
        await send({"type": "http.response.body", "body": answer.body})

    async def rsgi(self, scope, protocol):
        answer = await self.answer(scope.method, scope.path, "", (), await protocol())
        protocol.response_bytes(answer.status, [("content-type", "application/json")], answer.body)


async def _serve_own(port):
    address = TcpAddress(HOST, port)
    await HttpListener(
        address, Port(router=make_router(), max_body=1 << 24, client_seconds=30)
    ).start()
    await asyncio.Event().wait()


def _serve_uvicorn(port):
    import uvicorn

    fastest = {"loop": "uvloop", "http": "httptools", "access_log": False, "proxy_headers": False}
    quiet = {"lifespan": "off", "log_level": "error", "server_header": False}
    uvicorn.run(App().asgi, host=HOST, port=port, interface="asgi3", **fastest, **quiet)


async def _serve_granian(port, interface):
    from granian.constants import Interfaces
    from granian.server.embed import Server

    kind = Interfaces.RSGI if interface == "rsgi" else Interfaces.ASGINL
    target = getattr(App(), interface)
    await Server(target, HOST, port, interface=kind, log_enabled=False, websockets=False).serve()


if __name__ == "__main__":
    flavour, port = sys.argv[1], int(sys.argv[3])
    if flavour == "uvicorn":
        _serve_uvicorn(port)
    else:
        interface = flavour.partition("-")[2]
        uvloop.run(_serve_granian(port, interface) if interface else _serve_own(port))

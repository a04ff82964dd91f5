"""`python -m benchmarks.empty_grpc aio|threads|core`: grpcio with handlers that do nothing.

They parse no request and answer with no bytes. `aio`, on uvloop, and `threads` are grpcio's two
servers. `core` is Regate's listener. It prints its port.
"""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import uvloop

from regate.fronts.addresses import TcpAddress
from regate.fronts.grpc.listener import GrpcListener, Services
from regate.fronts.lifecycle import Shutdown
from regate.v1.policy_pb2 import DecideResponse

SERVICE = "regate.v1.PolicyService"


def _handlers(decide):
    methods = {"Decide": grpc.unary_unary_rpc_method_handler(decide)}
    return [grpc.method_handlers_generic_handler(SERVICE, methods)]


async def _serve_aio():
    async def decide(request, call):
        return b""

    server = grpc.aio.server(handlers=_handlers(decide))
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


def _serve_threads():
    server = grpc.server(ThreadPoolExecutor(1), _handlers(lambda request, call: b""))
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()


async def _serve_core():
    nothing = DecideResponse()
    methods = {f"{SERVICE}/Decide": lambda wire, call: nothing}
    listener = GrpcListener(
        TcpAddress("127.0.0.1", 0), Services(methods=methods), Shutdown(), max_request_bytes=4096
    )
    print((await listener.start()).port, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    {
        "aio": lambda: uvloop.run(_serve_aio()),
        "threads": _serve_threads,
        "core": lambda: uvloop.run(_serve_core()),
    }[sys.argv[1]]()

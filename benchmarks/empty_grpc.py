"""`python -m benchmarks.empty_grpc aio|threads`: grpcio with handlers that do nothing.

They parse no request and answer with no bytes. It prints its port. `aio` is run as Regate is.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import uvloop

from regate.fronts.grpc.poller import calm_poller


def _handlers(decide, stream=None):
    methods = {"Decide": grpc.unary_unary_rpc_method_handler(decide)}
    if stream:
        methods["DecideStream"] = grpc.stream_stream_rpc_method_handler(stream)
    return [grpc.method_handlers_generic_handler("regate.v1.PolicyService", methods)]


async def _serve_aio():
    async def decide(request, call):
        return b""

    async def stream(requests, call):
        while await call.read() is not grpc.aio.EOF:
            await call.write(b"")

    server = grpc.aio.server(handlers=_handlers(decide, stream))
    calm_poller()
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


if __name__ == "__main__":
    {"aio": lambda: uvloop.run(_serve_aio()), "threads": _serve_threads}[sys.argv[1]]()

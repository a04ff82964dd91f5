"""gRPC's health and reflection services, with streams that end when the server stops."""

from asyncio import Event, wait_for
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from regate.fronts.grpc.calls import Call
from regate.fronts.grpc.errors import CallError
from regate.fronts.grpc.methods import Methods, parse
from regate.fronts.lifecycle import Shutdown

_HEALTH = "grpc.health.v1.Health"
_REFLECTION = reflection.SERVICE_NAME
_WATCH_SECONDS = 0.5


def health_methods(
    services: Collection[str], is_ready: Callable[[], bool], shutdown: Shutdown
) -> Methods:
    """Every service is healthy from when the bundles are live until the end."""

    def health_of(wire: bytes) -> HealthCheckResponse:
        service = parse(HealthCheckRequest, wire).service
        if service and service not in services:
            return HealthCheckResponse(status=HealthCheckResponse.SERVICE_UNKNOWN)
        if shutdown.begun.is_set() or not is_ready():
            return HealthCheckResponse(status=HealthCheckResponse.NOT_SERVING)
        return HealthCheckResponse(status=HealthCheckResponse.SERVING)

    def check(wire: bytes, _call: Call) -> HealthCheckResponse:
        response = health_of(wire)
        if response.status == HealthCheckResponse.SERVICE_UNKNOWN:
            raise CallError(StatusCode.NOT_FOUND, "", "unknown service")
        return response

    async def watch(wire: bytes, call: Call) -> None:
        await call.write(sent := health_of(wire))
        is_ending = False
        while not is_ending:
            with suppress(TimeoutError):
                is_ending = await wait_for(shutdown.begun.wait(), _WATCH_SECONDS)
            if (latest := health_of(wire)) != sent:
                await call.write(sent := latest)
        await shutdown.idle(Event().wait())

    return {f"{_HEALTH}/Check": check, f"{_HEALTH}/Watch": watch}


def reflection_methods(services: Collection[str]) -> Methods:
    servicer = reflection.ReflectionServicer([*services, _HEALTH, _REFLECTION])

    def describe(wire: bytes, call: Any) -> ServerReflectionResponse:
        requests = iter([parse(ServerReflectionRequest, wire)])
        response: ServerReflectionResponse = next(servicer.ServerReflectionInfo(requests, call))
        return response

    return {f"{_REFLECTION}/ServerReflectionInfo": describe}

"""gRPC's health and reflection services, with streams that end when the server stops."""

from asyncio import Event
from collections.abc import Collection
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


def health_methods(services: Collection[str], shutdown: Shutdown) -> Methods:
    """The port opens only once a policy is live, so every service is healthy until the end."""

    def health_of(wire: bytes) -> HealthCheckResponse:
        service = parse(HealthCheckRequest, wire).service
        if service and service not in services:
            return HealthCheckResponse(status=HealthCheckResponse.SERVICE_UNKNOWN)
        if shutdown.begun.is_set():
            return HealthCheckResponse(status=HealthCheckResponse.NOT_SERVING)
        return HealthCheckResponse(status=HealthCheckResponse.SERVING)

    def check(wire: bytes, _call: Call) -> HealthCheckResponse:
        response = health_of(wire)
        if response.status == HealthCheckResponse.SERVICE_UNKNOWN:
            raise CallError(StatusCode.NOT_FOUND, "", "unknown service")
        return response

    async def watch(wire: bytes, call: Call) -> None:
        await call.write(first := health_of(wire))
        await shutdown.begun.wait()
        if (last := health_of(wire)) != first:
            await call.write(last)
        await shutdown.idle(Event().wait())

    return {f"{_HEALTH}/Check": check, f"{_HEALTH}/Watch": watch}


def reflection_methods(services: Collection[str]) -> Methods:
    servicer = reflection.ReflectionServicer([*services, _HEALTH, _REFLECTION])

    def describe(wire: bytes, call: Any) -> ServerReflectionResponse:
        requests = iter([parse(ServerReflectionRequest, wire)])
        response: ServerReflectionResponse = next(servicer.ServerReflectionInfo(requests, call))
        return response

    return {f"{_REFLECTION}/ServerReflectionInfo": describe}

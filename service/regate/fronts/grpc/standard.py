"""gRPC's health and reflection services, with streams that end when the server stops."""

from asyncio import Event
from collections.abc import Collection

from grpc import StatusCode
from grpc.aio import EOF
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest

from regate.fronts.grpc.errors import Call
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

    async def check(wire: bytes, call: Call) -> HealthCheckResponse:
        response = health_of(wire)
        if response.status == HealthCheckResponse.SERVICE_UNKNOWN:
            await call.abort(StatusCode.NOT_FOUND, "unknown service")
        return response

    async def watch(wire: bytes, call: Call) -> None:
        await call.write(first := health_of(wire))
        await shutdown.begun.wait()
        if (last := health_of(wire)) != first:
            await call.write(last)
        await shutdown.idle(Event().wait())

    return {f"{_HEALTH}/Check": check, f"{_HEALTH}/Watch": watch}


def reflection_methods(services: Collection[str], shutdown: Shutdown) -> Methods:
    servicer = reflection.ReflectionServicer([*services, _HEALTH, _REFLECTION])

    async def describe(_requests: object, call: Call) -> None:
        while (wire := await shutdown.idle(call.read())) is not EOF:
            requests = iter([parse(ServerReflectionRequest, wire)])
            for response in servicer.ServerReflectionInfo(requests, call):
                await call.write(response)

    return {f"{_REFLECTION}/ServerReflectionInfo": describe}

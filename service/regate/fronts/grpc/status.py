"""`Status` and `WatchStatus`."""

from regate.fronts.grpc.calls import Call
from regate.fronts.grpc.errors import wire_text
from regate.fronts.grpc.methods import Methods
from regate.fronts.lifecycle import Backend
from regate.store.status import Status
from regate.v1.policy_pb2 import StatusResponse


def status_methods(backend: Backend) -> Methods:
    store = backend.decider.store

    def get(_wire: bytes, _call: Call) -> StatusResponse:
        return _as_message(store.status)

    async def watch(_wire: bytes, call: Call) -> None:
        status = store.status
        while True:
            await call.write(_as_message(status))
            status = await backend.shutdown.idle(store.status_after(status))

    return {"regate.v1.PolicyService/Status": get, "regate.v1.PolicyService/WatchStatus": watch}


def _as_message(status: Status) -> StatusResponse:
    message = StatusResponse(revision=status.revision, warnings=map(wire_text, status.warnings))
    message.loaded_at.FromDatetime(status.loaded_at)
    for bundle in status.bundles:
        message.bundles.add(
            name=wire_text(bundle.name),
            revision=bundle.revision,
            digest=bundle.digest,
            roots=bundle.roots,
        )
    for worker in status.workers:
        message.workers.add(pid=worker.pid, serving=worker.serving, restarts=worker.restarts)
    if failure := status.failure:
        message.last_error.code = failure.code
        message.last_error.message = wire_text(failure.message)
        message.failed_at.FromDatetime(failure.failed_at)
    return message

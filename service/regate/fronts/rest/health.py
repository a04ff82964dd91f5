"""`/health/live`, `/health/ready` and the like, which rules in `system.health` answer."""

from collections.abc import Callable, Mapping
from functools import partial

from regate.decisions.decision import Decision
from regate.decisions.work import Work
from regate.fronts.http.health import unhealthy
from regate.fronts.http.messages import Request, Response, json_response
from regate.fronts.http.router import Answer, Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import require_plain_path, segments
from regate.rego.paths import url_decision_path
from regate.rego.values import UNDEFINED, Value
from regate.telemetry.status import plugin_state


def health_rule_routes(
    backend: Backend, readiness: Callable[[], Mapping[str, bool]]
) -> list[Route]:
    was_ready = False

    def ask(request: Request) -> Answer:
        nonlocal was_ready
        require_plain_path(request)
        keys = segments(request.path, "/health")
        plugins = readiness()
        was_ready |= all(plugins.values())  # as in OPA, it stays true
        states = {name: plugin_state(is_ready) for name, is_ready in plugins.items()}
        input = {"plugin_state": states, "plugins_ready": was_ready}
        return backend.decider.submit(_HealthRule(keys, input))

    route = partial(Route, handler=ask, methods=("GET", "HEAD"), label="health")
    probes = [route(f"/health/{rule}", public=True) for rule in ("live", "ready")]
    return [*probes, route("/health/", subtree=True)]


class _HealthRule(Work[Response]):
    is_observed = False

    def __init__(self, keys: tuple[str, ...], input: Value) -> None:
        self.path = url_decision_path(("system", "health", *keys))
        self._rule, self._input = ".".join(keys), input

    def read(self) -> Value:
        return self._input

    def answer(self, decision: Decision) -> Response:
        if decision.result is True:
            return json_response({})
        outcome = "was undefined" if decision.result is UNDEFINED else "returned unexpected value"
        # Anyone may ask, so an error's text, which can quote policy and data, is left out.
        outcome = f"failed: {decision.error.code}" if decision.error else outcome
        return unhealthy(f"health check (data.system.health.{self._rule}) {outcome}")

"""Listing the modules being served: `GET /v1/policies`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from regate.fronts.errors import NOT_FOUND
from regate.fronts.http.messages import HttpError, Request, Response
from regate.fronts.http.router import Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import parameters, require_plain_path, segments
from regate.fronts.rest.responses import answer
from regate.rego.syntax.json_tree import json_tree
from regate.rego.syntax.nodes import Module
from regate.store.writes import policy_id_of

PREFIX = "/v1/policies"


def policy_id(request: Request) -> str:
    return "/".join(segments(request.path, PREFIX))


def policy_route(backend: Backend) -> Route:
    async def get(request: Request) -> Response:
        require_plain_path(request)
        modules = backend.decider.store.snapshot.policy.setup.modules
        by_id = {policy_id_of(module): module for module in modules}
        listing = partial(_listing, by_id, policy_id(request), parameters(request))
        return await backend.decider.scheduler.run_aside(listing)

    return Route(PREFIX, get, methods=("GET",), subtree=True)


def _listing(modules: Mapping[str, Module], wanted: str, flags: Mapping[str, str]) -> Response:
    if not wanted:
        return answer({"result": [_described(*entry) for entry in modules.items()]}, flags)
    if wanted not in modules:
        raise HttpError(404, NOT_FOUND, f"there is no policy with the id {wanted!r}")
    return answer({"result": _described(wanted, modules[wanted])}, flags)


def _described(id: str, module: Module) -> dict[str, Any]:
    return {"id": id, "raw": module.location.source.text, "ast": json_tree(module)}

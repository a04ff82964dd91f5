"""Listing the modules being served: `GET /v1/policies`."""

import asyncio
from collections.abc import Mapping
from typing import Any

from regate.fronts.http.messages import HttpError, Request, Response
from regate.fronts.http.router import Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import parameters, require_plain_path, segments
from regate.fronts.rest.responses import answer
from regate.rego.syntax.json_tree import json_tree
from regate.rego.syntax.nodes import Module

PREFIX = "/v1/policies"


def policy_id(request: Request) -> str:
    return "/".join(segments(request.path, PREFIX))


class Policies:
    def __init__(self, backend: Backend) -> None:
        self._live = backend.decider.live

    def routes(self) -> list[Route]:
        return [Route(PREFIX, self._get, methods=("GET",), subtree=True)]

    async def _get(self, request: Request) -> Response:
        require_plain_path(request)
        modules = self._live.snapshot.policy.setup.modules
        by_id = {module.location.file.lstrip("/"): module for module in modules}
        return await asyncio.to_thread(_listing, by_id, policy_id(request), parameters(request))


def _listing(modules: Mapping[str, Module], wanted: str, flags: Mapping[str, str]) -> Response:
    if not wanted:
        return answer({"result": [_described(*entry) for entry in modules.items()]}, flags)
    if wanted not in modules:
        raise HttpError(404, "resource_not_found", f"there is no policy with the id {wanted!r}")
    return answer({"result": _described(wanted, modules[wanted])}, flags)


def _described(id: str, module: Module) -> dict[str, Any]:
    return {"id": id, "raw": module.location.source.text, "ast": json_tree(module)}

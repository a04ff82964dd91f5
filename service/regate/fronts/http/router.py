"""Finds the handler of a request, by its path as sent and its method."""

from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from regate.fronts.http.messages import TEXT, Request, Response, plain_form, redirect_to_plain_path

Answer: TypeAlias = Response | Coroutine[Any, Any, Response]
Handler: TypeAlias = Callable[[Request], Answer]
# Gives the refusal for a client that has not shown who it is.
Guard: TypeAlias = Callable[[Request], Response | None]
# Gives the request to the handler, if its client may make it.
Authorize: TypeAlias = Callable[[Request, Handler], Answer]

_ANY_METHOD = "*"


@dataclass(frozen=True, slots=True)
class Route:
    path: str
    handler: Handler
    _: KW_ONLY
    methods: Sequence[str] = (_ANY_METHOD,)
    subtree: bool = False  # also every path that starts with `path/`
    public: bool = False  # needs no token or client certificate
    label: str | None = None  # in metrics, if not its path. With an empty one, it is not timed


class Router:
    def __init__(
        self,
        routes: Iterable[Route],
        guard: Guard | None = None,
        authorize: Authorize | None = None,
    ) -> None:
        self.guard, self._authorize = guard, authorize
        self._exact: dict[str, dict[str, Route]] = {}
        subtrees: dict[str, dict[str, Route]] = {}
        for given in routes:
            route = replace(given, label=given.path[1:]) if given.label is None else given
            for method in route.methods:
                if self._exact.setdefault(route.path, {}).setdefault(method, route) is not route:
                    raise ValueError(f"two routes answer {method} {route.path}")
                if route.subtree:
                    subtrees.setdefault(route.path.rstrip("/") + "/", {})[method] = route
        self._subtrees = sorted(subtrees.items(), key=lambda entry: -len(entry[0]))

    def answer(self, request: Request) -> Answer:
        routes = self._routes_at(request.path)
        route = routes.get(request.method) or routes.get(_ANY_METHOD)
        if route:
            request.label = route.label or ""
        if self.guard and not (route and route.public) and (refusal := self.guard(request)):
            return refusal
        handler = route.handler if route else partial(self._answer_unrouted, routes)
        return self._authorize(request, handler) if self._authorize else handler(request)

    def _answer_unrouted(self, routes: dict[str, Route], request: Request) -> Response:
        if routes:
            return Response(b"Method Not Allowed\n", 405, TEXT, [("Allow", ", ".join(routes))])
        redirect = redirect_to_plain_path(request)
        if redirect and self._routes_at(plain_form(request.path)):
            return redirect.response
        return Response(b"404 page not found\n", 404, TEXT)

    def _routes_at(self, path: str) -> dict[str, Route]:
        if exact := self._exact.get(path):
            return exact
        for prefix, routes in self._subtrees:
            if path.startswith(prefix):
                return routes
        return {}

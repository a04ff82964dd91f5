"""Who may use the console, and the headers that keep a browser from misusing what it sends."""

import re
from collections.abc import Collection, Coroutine, Iterable
from dataclasses import replace
from ipaddress import ip_address
from typing import Any

from regate.fronts.http import Handler, HttpError, Request, Response, Route, error_response
from regate.fronts.http.router import Answer, Authorize, Guard, Router

API = "/console/api/"

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = (
    ("Content-Security-Policy", _POLICY),
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
)
_OTHER_HOST = error_response(
    403, "forbidden", "the console does not answer to this Host: name it with --console-host"
)
_OTHER_SITE = error_response(403, "forbidden", "the console answers only its own pages")


class ConsoleRouter(Router):
    """The files of the pages are public, since a browser cannot send a token for them."""

    def __init__(
        self,
        routes: Iterable[Route],
        guard: Guard | None,
        authorize: Authorize | None,
        hosts: Collection[str],
    ) -> None:
        def authorize_api(request: Request, handler: Handler) -> Answer:
            is_guarded = request.path.startswith(API)
            return authorize(request, handler) if authorize and is_guarded else handler(request)

        super().__init__(routes, guard, authorize_api)
        self._hosts = {"localhost", *map(str.lower, hosts)}

    def answer(self, request: Request) -> Answer:
        answer = self._refusal(request) or super().answer(request)
        return _protected(answer) if isinstance(answer, Response) else _protected_later(answer)

    def _refusal(self, request: Request) -> Response | None:
        """Another site can reach loopback through the user's browser, or rebind its own name."""
        host = (request.header("host") or "").lower()
        parts = _HOST.fullmatch(host)
        if not parts or not ((name := parts[1] or parts[2]) in self._hosts or _is_address(name)):
            return _OTHER_HOST
        origin = request.header("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return _OTHER_SITE
        is_foreign = request.header("sec-fetch-site") not in (None, "same-origin", "none")
        return _OTHER_SITE if is_foreign and request.path.startswith(API) else None


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _protected(response: Response) -> Response:
    return replace(response, headers=[*response.headers, *_HEADERS])


async def _protected_later(answer: Coroutine[Any, Any, Response]) -> Response:
    try:
        return _protected(await answer)
    except HttpError as error:
        return _protected(error.response)

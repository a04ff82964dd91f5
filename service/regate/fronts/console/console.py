"""The console of one serving process: its recent decisions, and the routes that its pages call.

Any worker may get a page's request. It asks the others, through the supervisor, for their parts.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import msgspec

from regate.admission import InventorySource, MalformedReviewError
from regate.admission.review.kinds import ADMIT, MUTATE
from regate.decisions.limits import Limits
from regate.fronts.console.explanations import Explanations, decision_view
from regate.fronts.console.recent import Found, Query, RecentDecisions
from regate.fronts.console.router import API
from regate.fronts.errors import NOT_FOUND
from regate.fronts.http import HttpError, Request, Response, Route, json_response
from regate.fronts.http.messages import bad_request
from regate.fronts.rest.requests import parameters
from regate.rego.values import UNDEFINED, Object
from regate.rego.values.json_codec import DecodeError, decode_json
from regate.replay.directions import TITLES
from regate.store.live import PolicyStore
from regate.store.snapshot import SnapshotBuilder
from regate.tasks import keep_running
from regate.telemetry.log.formatting import Formatter

Result = TypeVar("Result")

_RELEASE_SECONDS = 1.0
_ROWS, _MOST_ROWS, _DIFFERENCES, _MOST_PATHS = 100, 1000, 50, 1000
_TYPES = {"css": "text/css", "html": "text/html", "js": "text/javascript", "svg": "image/svg+xml"}
_GONE = "this decision is no longer among the recent ones"


class Peers(NamedTuple):
    """How a serving process reaches the rest of its server."""

    ask_loader: Callable[[str], Awaitable[Object]]  # for a page's view
    ask_all: Callable[..., Awaitable[list[Any]]]  # calls `Console.answer` in each, this one too


class _Trial(msgspec.Struct, forbid_unknown_fields=True):
    path: str
    input: str = ""  # as JSON text
    decision: str = ""  # the ID of the one that it is edited from


class Console:
    def __init__(
        self,
        *,
        store: PolicyStore,
        candidate: PolicyStore | None,
        builder: SnapshotBuilder,
        inventory: InventorySource | None,
        limits: Limits,
        max_bytes: int,
        peers: Peers,
    ) -> None:
        call_later = asyncio.get_running_loop().call_later
        self.recent = RecentDecisions(max_bytes, call_later, has_shadow=bool(candidate))
        self._store, self._candidate, self._limits, self._peers = store, candidate, limits, peers
        explanations = partial(
            Explanations,
            serving=store,
            builder=builder,
            inventory=inventory,
            limits=limits,
        )
        self._live = explanations(store)
        self._shadow = explanations(candidate) if candidate else None
        # One thread each, so that however many pages are open, decisions keep their share.
        self._searching = ThreadPoolExecutor(1, "regate-console-search")
        self._explaining = ThreadPoolExecutor(1, "regate-console-explain")
        self._releasing = asyncio.create_task(keep_running("console", self._release_revisions))

    def configure(self, formatter: Formatter, headers: Sequence[str]) -> None:
        self.recent.formatter, self.recent.headers = formatter, headers
        for each in filter(None, (self._live, self._shadow)):
            each.use_masks_of(formatter)

    def close(self) -> None:
        self._releasing.cancel()
        for pool in (self._searching, self._explaining):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _release_revisions(self) -> None:
        seen, rounds = None, 0
        while True:
            await asyncio.sleep(_RELEASE_SECONDS)
            now = id(self._store.snapshot), self._store.status.loaded_at
            seen, rounds = now, rounds + 1 if now == seen else 0
            # A slow decision is recorded up to its time limit after its revision was replaced.
            if rounds * _RELEASE_SECONDS <= self._limits.seconds + _RELEASE_SECONDS:
                await _on(self._searching, lambda: self.recent.release(self._store.snapshot))
            for each in filter(None, (self._live, self._shadow)):
                await _on(self._explaining, each.release)

    async def answer(self, question: str, argument: Any) -> Any:
        """This process's part of what `Peers.ask_all` asks."""
        recent, candidate = self.recent, self._candidate
        recent.flush()
        if question == "search":
            return await _on(self._searching, partial(recent.search, argument))
        if question == "find":
            return await _on(self._searching, partial(recent.find, argument, self._store.snapshot))
        assert candidate
        return await _on(self._searching, partial(recent.differences, candidate.snapshot, argument))

    def routes(self) -> list[Route]:
        views: dict[str, Callable[[Request], Awaitable[Object]]] = {
            "about": lambda _: self._peers.ask_loader("about"),
            "overview": lambda _: self._peers.ask_loader("overview"),
            "cluster": lambda _: self._peers.ask_loader("cluster"),
            "decisions": self._decisions,
            "decision": self._decision,
            "paths": self._paths,
            "try": self._try,
        }
        if self._candidate:
            views |= {"shadow": self._differences, "difference": self._difference}
        methods = dict.fromkeys(views, "GET") | {"try": "POST"}
        return [
            *(
                Route(API + x, partial(_as_json, views[x]), methods=[methods[x]], label="")
                for x in views
            ),
            *_file_routes(files(__package__) / "static", "/console/"),
        ]

    async def _decisions(self, request: Request) -> Object:
        given = parameters(request)
        limit = given.get("limit", str(_ROWS))
        if not (limit.isdecimal() and len(limit) < 9 and 0 < int(limit) <= _MOST_ROWS):
            raise bad_request(f"limit is a number from 1 to {_MOST_ROWS}")
        path, outcome, text = (given.get(each, "") for each in ("path", "outcome", "text"))
        query = Query(int(limit), path, outcome, text, is_poll=bool(given.get("poll")))
        parts = await self._peers.ask_all("search", query)
        rows = _newest([each["rows"] for each in parts], query.limit)
        return {"rows": rows} | {
            x: sum(each[x] for each in parts) for x in ("too_large", "unsearched")
        }

    async def _decision(self, request: Request) -> Object:
        found = await self._find(parameters(request).get("id", ""))

        def view() -> Object:
            return {"decision": decision_view(found), "live": self._live.of_decision(found)}

        return await _on(self._explaining, view)

    async def _differences(self, _request: Request) -> Object:
        parts = await self._peers.ask_all("differences", _DIFFERENCES)
        groups = [
            {
                "direction": direction.value,
                "title": title,
                "rows": _newest([each.get(direction.value, []) for each in parts], _DIFFERENCES),
            }
            for direction, title in TITLES.items()
        ]
        return await self._peers.ask_loader("shadow") | {"groups": groups}

    async def _difference(self, request: Request) -> Object:
        found, shadow = await self._find(parameters(request).get("id", "")), self._shadow
        assert shadow

        def view() -> Object:
            sides = {"live": self._live.of_decision(found), "candidate": shadow.of_decision(found)}
            return {"decision": decision_view(found), **sides}

        return await _on(self._explaining, view)

    async def _paths(self, _request: Request) -> Object:
        snapshot = self._store.snapshot
        rules = (
            "/".join((*module.package, name))
            for module in snapshot.policy.setup.modules
            for name in module.rule_names
            if not name.startswith("test_")
        )
        reviews = [] if snapshot.admission.is_empty else [ADMIT, MUTATE]
        return {"paths": [*sorted(set(islice(rules, _MOST_PATHS))), *reviews]}

    async def _try(self, request: Request) -> Object:
        try:
            trial = await _on(self._explaining, partial(_decode_trial, request.body))
        except (msgspec.DecodeError, ValueError) as error:
            raise bad_request(f"the request is malformed: {error}") from None
        base = await self._find(trial.decision) if trial.decision else None

        def view() -> Object:
            try:
                text, depth = trial.input, self._limits.depth
                input = decode_json(text, max_depth=depth) if text.strip() else UNDEFINED
                return self._live.of_trial(trial.path.strip(), input, base)
            except DecodeError as error:
                raise bad_request(f"the input is not JSON: {error}") from None
            except MalformedReviewError as error:
                raise bad_request(error.message) from None

        return await _on(self._explaining, view)

    async def _find(self, id: str) -> Found:
        answers: list[Found | None] = await self._peers.ask_all("find", id)
        for found in filter(None, answers):
            return found
        raise HttpError(404, NOT_FOUND, _GONE)


def _decode_trial(body: bytes) -> _Trial:
    return msgspec.json.decode(body, type=_Trial)


def _on(thread: ThreadPoolExecutor, function: Callable[[], Result]) -> Awaitable[Result]:
    return asyncio.wrap_future(thread.submit(function))


def _newest(lists: Sequence[Sequence[Object]], limit: int) -> list[Object]:
    return sorted((row for rows in lists for row in rows), key=lambda row: -row["time"])[:limit]


async def _as_json(view: Callable[[Request], Awaitable[Object]], request: Request) -> Response:
    return json_response(await view(request))


def _file_routes(folder: Traversable, prefix: str) -> Iterator[Route]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _file_routes(entry, f"{prefix}{entry.name}/")
        elif kind := _TYPES.get(entry.name.rpartition(".")[2]):
            path = "/" if entry.name == "index.html" else prefix + entry.name
            send = partial(_send, Response(entry.read_bytes(), 200, f"{kind}; charset=utf-8"))
            yield Route(path, send, methods=("GET", "HEAD"), public=True, label="")


def _send(response: Response, _request: Request) -> Response:
    return response

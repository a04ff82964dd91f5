"""The guards, in real FastAPI and Django applications, over each way of asking."""

import asyncio
import json
from types import ModuleType
from typing import Annotated

import pytest
from django.http import HttpResponse
from django.test import AsyncClient as DjangoAsyncClient
from django.test import Client as DjangoClient
from django.test import override_settings
from django.urls import path
from django.utils.asyncio import async_unsafe
from django.utils.decorators import method_decorator
from django.views import View
from django.views.decorators.csrf import csrf_exempt
from fastapi import FastAPI, Header

from regate import LivePolicy, Policy, RegoError
from regate.client import AsyncClient, Client, Decision
from regate.integrations import django as for_django
from regate.integrations import fastapi as for_fastapi
from tests.support.frameworks import ask_asgi, configure_django
from tests.support.server import PATIENCE, Server, write_bundle

POLICY = """package t
allow := input.result
allow := "a secret of the policy" if input.clash
"""
STATUSES = [
    ({"result": True}, 200),
    *(({"result": each}, 403) for each in (False, None, 1, "true", [True], {"allow": True})),
    ({}, 403),
    ({"result": True, "clash": True}, 503),
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("guards"), {"t.rego": POLICY})


@pytest.fixture(scope="module")
def address(bundle):
    with Server(bundle) as server:
        yield server.grpc_address


@pytest.fixture
def policy(request, bundle, address, tmp_path):
    if request.param == "async client":
        yield AsyncClient(address, timeout=PATIENCE)  # before its loop, as at a module's top
    elif request.param == "live":
        with LivePolicy(bundle, quiet_period=0) as live:
            yield live
    else:
        target = address if request.param == "client" else f"unix:{tmp_path}/nobody"
        with Client(target, timeout=PATIENCE) as client:
            yield client


def over(*kinds):
    return pytest.mark.parametrize("policy", kinds, indirect=True)


def from_query(text: str):
    return json.loads(text)


@over("live", "client", "async client")
def test_fastapi(policy):
    app, ran = FastAPI(), []
    allowed = for_fastapi.require(policy, "t/allow", input=from_query)

    @app.get("/listed", dependencies=[allowed])
    def listed():
        ran.append("listed")

    @app.get("/default")
    def default(decision=allowed):
        ran.append(decision.allowed)

    @app.get("/annotated")
    async def annotated(decision: Annotated[Decision, allowed]):
        ran.append(len(decision.decision_id))

    routes = ("listed", "default", "annotated")
    urls = [f"/{route}?text={json.dumps(input)}" for route in routes for input, _ in STATUSES]
    responses = ask_asgi(app, urls)
    assert [each.status_code for each in responses] == [status for _, status in STATUSES] * 3
    assert ran == ["listed", True, 36]
    refusals = {each.json()["detail"] for each in responses if each.is_error}
    assert refusals == {"Forbidden", "Service Unavailable"}


@over("live", "lost client")
def test_fastapi_with_an_input_that_cannot_be_had(policy):
    app = FastAPI()

    def from_header(user: Annotated[str, Header()]):
        return {"result": True}

    inputs = {"header": from_header, "foreign": lambda: {"result": True, "user": object()}}
    for name, input in (inputs | {"forgotten": lambda: None}).items():
        guard = for_fastapi.require(policy, "t/allow", input=input)
        app.get(f"/{name}", dependencies=[guard])(lambda: "the view ran")
    responses = ask_asgi(app, ["/header", "/foreign", "/forgotten"])
    assert [each.status_code for each in responses] == [422, 503, 503]


@pytest.fixture
def route():
    """Serves a view at /7."""
    configure_django()
    urls = ModuleType("urls")
    urls.urlpatterns = []
    with override_settings(ROOT_URLCONF=urls, ALLOWED_HOSTS=["testserver"]):
        yield lambda view: urls.urlpatterns.append(path("<int:id>", view))


@async_unsafe  # as the ORM is
def from_request(request, id):
    assert id == 7
    return json.loads(request.GET["text"])


async def from_request_async(request, id):
    return json.loads(request.GET["text"])


def check(responses, ran):
    assert [each.status_code for each in responses] == [status for _, status in STATUSES]
    assert ran == [7]
    assert not any(b"secret" in each.content for each in responses)


@over("live", "client")
@pytest.mark.parametrize("is_class", [False, True])
def test_django(policy, route, is_class):
    guard, ran = for_django.require(policy, "t/allow", input=from_request), []

    def view(request, id):
        ran.append(id)
        return HttpResponse()

    @method_decorator(guard, name="dispatch")
    class Note(View):
        get = staticmethod(view)

    route(Note.as_view() if is_class else guard(view))
    check([DjangoClient().get("/7", {"text": json.dumps(each)}) for each, _ in STATUSES], ran)


@over("live", "client", "async client")
@pytest.mark.parametrize("kind", ["function", "async input", "class"])
def test_an_async_django_view(policy, route, kind):
    input = from_request_async if kind == "async input" else from_request
    guard, ran = for_django.require(policy, "t/allow", input=input), []

    async def view(request, id):
        ran.append(id)
        return HttpResponse()

    class Note(View):
        get = staticmethod(view)

    async def ask():
        http = DjangoAsyncClient()
        return [await http.get("/7", {"text": json.dumps(each)}) for each, _ in STATUSES]

    route(guard(Note.as_view() if kind == "class" else view))
    check(asyncio.run(ask()), ran)


@over("lost client")
def test_django_without_its_sidecar(policy, route):
    guard = for_django.require(policy, "t/allow", input=from_request)
    route(view := guard(csrf_exempt(lambda request, id: HttpResponse())))
    assert view.csrf_exempt
    assert DjangoClient().get("/7", {"text": '{"result": true}'}).status_code == 503


def test_a_guard_that_could_not_work_is_refused_at_once():
    for require in (for_django.require, for_fastapi.require):
        with pytest.raises(TypeError, match="LivePolicy or a client, not Policy"):
            require(Policy.compile({}), "t/allow", input=dict)
        with pytest.raises(TypeError, match="input must be a function"):
            require(Client(), "t/allow", input={"user": "ada"})
        with pytest.raises(RegoError):
            require(Client(), "data.t[", input=dict)
    for client, input in [(AsyncClient(), dict), (Client(), from_request_async)]:
        with pytest.raises(TypeError, match="needs an async view"):
            for_django.require(client, "t/allow", input=input)(lambda request: None)
    with pytest.raises(TypeError, match="as_view"):
        for_django.require(Client(), "t/allow", input=dict)(View)

"""A server's console, called as its pages call it."""

import json

import httpx

from tests.support.server import PATIENCE

CONSOLE = ("--console", "127.0.0.1:0")


def console_url(server):
    return f"http://{server.addresses['console']}/"


def call(server, name, body=None, headers=None, **parameters):
    """On a connection of its own, so that any worker may answer."""
    url, method = f"{console_url(server)}console/api/{name}", "POST" if body else "GET"
    options = {"timeout": PATIENCE, "trust_env": False}
    return httpx.request(method, url, params=parameters, json=body, headers=headers, **options)


def view(server, name, body=None, **parameters):
    response = call(server, name, body, **parameters)
    assert response.status_code == 200, response.text
    return response.json()


def rows(server, **filters):
    return view(server, "decisions", **filters)["rows"]


def tried(server, path, input, decision=""):
    return view(server, "try", {"path": path, "input": json.dumps(input), "decision": decision})

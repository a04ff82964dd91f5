"""Writes over REST, beside bundles that reload."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from opa_client.opa import OpaClient

from regate import UNDEFINED
from tests.support.server import Server, wait_until, write_bundle

FILES = {".manifest": {"roots": ["app"]}, "p.rego": "package app\nallow if input in data.users"}


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path, FILES)


def test_writes_are_off_by_default(bundle):
    with Server(bundle) as server:
        for method, path in [("PUT", "data/users"), ("DELETE", "data/x"), ("PUT", "policies/p")]:
            response = server.http.request(method, f"/v1/{path}", content="[1]")
            assert response.status_code == 403
            assert "--allow-writes" in response.json()["message"]
        assert server.decide("users") is UNDEFINED


def test_writes_outlast_a_reload_until_a_bundle_claims_their_path(bundle):
    with Server("--allow-writes", bundle) as server:
        server.http.put("/v1/data/users", json=["ada"]).raise_for_status()
        server.http.put("/v1/policies/own", content="package own\np := 1").raise_for_status()
        assert server.decide("app/allow", "ada") is True

        write_bundle(bundle, {"more.rego": "package app\nmore := 1"})
        wait_until(lambda: server.decide("app/more") == 1)
        assert (server.decide("app/allow", "ada"), server.decide("own/p")) == (True, 1)

        write_bundle(bundle, {".manifest": {"roots": ["app", "users", "own"]}})
        wait_until(lambda: server.decide("users") is UNDEFINED)
        assert server.decide("own/p") is UNDEFINED


def test_a_write_leaves_a_failed_reload_on_show(bundle):
    with Server("--allow-writes", bundle) as server:
        write_bundle(bundle, {"p.rego": "package app\nallow if {"})
        wait_until(lambda: server.status().HasField("last_error"))
        server.http.put("/v1/data/users", json=["ada"]).raise_for_status()
        assert server.decide("app/allow", "ada") is True
        assert server.status().HasField("last_error")


def test_no_write_is_lost_among_others_and_reloads(bundle):
    def write(number):
        write_bundle(bundle, {"app/data.json": {"n": number}})
        server.http.put(f"/v1/data/seen/{number}", json=True).raise_for_status()

    with Server("--allow-writes", bundle) as server, ThreadPoolExecutor(8) as pool:
        server.http.get("/health")
        list(pool.map(write, range(200)))
        assert len(server.decide("seen")) == 200


def test_a_query_cannot_reach_the_network_through_a_mock(bundle):
    with Server(bundle) as server:
        query = "x := count({}) with count as http.send"
        response = server.http.post("/v1/query", json={"query": query})
    assert response.status_code == 400
    assert "unsafe built-in" in response.json()["errors"][0]["message"]


def test_a_published_opa_client_works(bundle):
    with Server("--allow-writes", bundle) as server:
        host, port = server.http_address.split(":")
        with OpaClient(host=host, port=int(port), timeout=60) as client:
            assert client.check_connection()
            assert client.check_health()
            source = "package play\n\ndefault hello := false\n\nhello if data.names[input.name]"
            assert client.update_policy_from_string(source, "play")
            assert client.update_or_create_data({"ada": 1}, "names")
            assert client.get_data("names") == {"result": {"ada": 1}}
            assert "play" in client.get_policies_list()
            assert client.query_rule({"name": "ada"}, "play", "hello") == {"result": True}
            assert client.ad_hoc_query("data.names[x]") == {"result": [{"x": "ada"}]}
            assert client.delete_data("names")
            assert client.query_rule({"name": "ada"}, "play", "hello") == {"result": False}
            assert client.delete_policy("play")

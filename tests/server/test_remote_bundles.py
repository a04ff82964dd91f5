"""A running server with remote, signed and frozen bundles."""

import json

import httpx

from tests.support.bundle_server import (
    SECRET,
    archive,
    bundle_server,
    delta,
    numbered,
    numbered_files,
    quick,
    signed_by_opa,
)
from tests.support.commands import run_opa, run_regate
from tests.support.opa_server import opa_server
from tests.support.server import Server, fail_to_start, wait_until, write_bundle

KEY = ("--verification-key", "secret", "--signing-alg", "HS256")


def write_config(folder, remote, **bundle):
    config = {
        "services": {"s": {"url": remote.origin, "credentials": {"bearer": {"token": "hunter2"}}}},
        "bundles": {"b": bundle},
        "persistence_directory": str(folder / "cache"),
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json"


def test_one_configuration_and_the_same_deltas_give_opas_data(tmp_path):
    polling = {"min_delay_seconds": 600, "max_delay_seconds": 600}
    deltas = [
        [("upsert", "/d/a/b/c", 1), ("upsert", "d/list", [1, 2]), ("replace", "/d/n", 1.5)],
        [("upsert", "/d/list/-", 3), ("upsert", "/d/list/0", 0), ("remove", "/d/list/1")],
        [("upsert", "/d/x~1y~0/p%20q", None), ("replace", "/d/list/0", {}), ("remove", "/d/a/b")],
    ]
    with bundle_server(numbered(0), long_polling=True) as remote:
        config = write_config(
            tmp_path, remote, polling=polling | {"long_polling_timeout_seconds": 30}
        )
        with (
            opa_server("-c", config) as url,
            httpx.Client(base_url=url, trust_env=False) as opa,
            Server("--config", config) as server,
        ):
            for number, operations in enumerate(deltas, 1):
                before = opa.get("/v1/data/d").json()
                manifest = numbered_files(number)[".manifest"]
                remote.publish(delta(*operations, **{".manifest": manifest}))
                wait_until(lambda: opa.get("/v1/data/d").json() != before)  # noqa: B023
                wait_until(lambda: server.status().revision == f"r{number}")  # noqa: B023
                assert {"result": server.decide("d")} == opa.get("/v1/data/d").json()
    asked = {(each["target"], each["authorization"]) for each in remote.requests}
    assert asked == {("/bundles/b", "Bearer hunter2")}
    assert "hunter2" not in "".join(server.lines)


def test_a_server_that_publishes_faster_than_a_load_is_still_followed(tmp_path):
    with bundle_server() as remote:
        remote.respond = lambda *_: (200, {}, numbered(len(remote.requests)))
        with Server(remote.url, *quick(tmp_path), "--quiet-period=200ms") as server:
            first = server.decide("p/n")
            wait_until(lambda: server.decide("p/n") > first)


def test_only_what_went_live_is_cached(tmp_path):
    with bundle_server(numbered(1)) as remote:
        flags = [remote.url, *quick(tmp_path)]
        with Server(*flags) as server:
            remote.publish(numbered(2, **{"q.rego": "package p\nx if y"}))
            server.wait_for_log("reload failed")
        with Server(*flags) as server:
            wait_until(lambda: "unsafe" in server.status().last_error.message)
            assert server.decide("p/n") == 1
    assert "connection refused" in fail_to_start(*flags, "--no-bundle-cache")
    assert "not signed" in fail_to_start(*flags, *KEY)


def test_a_failing_download_holds_back_no_other_bundle(tmp_path):
    files = {"q.rego": "package q\nx := 1", ".manifest": {"roots": ["q"]}}
    folder = write_bundle(tmp_path / "local", files)
    (tmp_path / "cache").write_text("not a folder")
    with (
        bundle_server(numbered(1)) as remote,
        Server(remote.url, folder, *quick(tmp_path)) as server,
    ):
        server.wait_for_log("the bundle could not be cached")
        remote.fault = "500"
        server.wait_for_log("bundle download failed")
        write_bundle(folder, {"q.rego": "package q\nx := 2"})
        wait_until(lambda: server.decide("q/x") == 2)
        wait_until(lambda: server.status().last_error.code == "bundle_download_error")


def test_with_a_key_only_signed_revisions_go_live(tmp_path):
    with (
        bundle_server(signed_by_opa(tmp_path, 1).read_bytes()) as remote,
        Server(remote.url, *quick(tmp_path), *KEY) as server,
    ):
        for unsigned in (numbered(2), delta(("upsert", "/d/n", 2))):
            remote.publish(unsigned)
            wait_until(lambda: "not signed" in server.status().last_error.message)
            assert server.decide("p/n") == 1
            remote.publish(signed_by_opa(tmp_path, 1).read_bytes())
            wait_until(lambda: not server.status().HasField("last_error"))
        remote.publish(signed_by_opa(tmp_path, 3).read_bytes())
        wait_until(lambda: server.decide("p/n") == 3)


def test_a_signed_folder_is_checked_on_every_reload(tmp_path):
    folder = write_bundle(tmp_path / "b", numbered_files(1))
    assert "not signed" in fail_to_start(folder, *KEY)
    assert run_opa("sign", "-b", folder, "-o", folder, *SECRET).status == 0
    assert "verification key not provided" in fail_to_start(folder)
    with Server(folder, *KEY) as server:
        write_bundle(folder, {"d/data.json": {"n": 2}})
        wait_until(lambda: "digest mismatch" in server.status().last_error.message)
        assert server.decide("p/n") == 1
    with Server(folder, "--skip-verify") as server:
        assert server.decide("p/n") == 2


def test_a_token_goes_to_one_server_only():
    with bundle_server(numbered(1)) as one, bundle_server(numbered(1)) as two:
        assert "several servers" in fail_to_start(one.url, two.url, "--bundle-token=t")
    assert one.requests == two.requests == []


def test_a_key_that_went_missing_does_not_turn_verification_off(tmp_path):
    folder = write_bundle(tmp_path, numbered_files(1))
    assert "empty" in fail_to_start(folder, env={"REGATE_VERIFICATION_KEY": ""})


def test_the_start_can_wait_for_the_server(tmp_path):
    with bundle_server(numbered(1)) as remote:
        remote.respond = lambda *_: (503,) if len(remote.requests) < 3 else None
        with Server(remote.url, *quick(tmp_path), "--bundle-wait=1m") as server:
            assert (server.decide("p/n"), server.status().HasField("last_error")) == (1, False)


def test_frozen(tmp_path):
    files = {"q.rego": "package q\nx := 1", ".manifest": {"roots": ["q"]}}
    folder = write_bundle(tmp_path / "local", files)
    with bundle_server(numbered(1)) as remote:
        digests = run_regate("digest", remote.url, str(folder)).stdout.split()
        pins = [f"--frozen-digest={each}" for each in digests]
        flags = [remote.url, folder, *quick(tmp_path), "--allow-writes"]
        with (
            Server(*flags, *pins, "--bundle-token=frozen") as frozen,
            Server(*flags) as following,
        ):
            remote.publish(numbered(2))
            write_bundle(folder, {"q.rego": "package q\nx := 2"})
            wait_until(lambda: (following.decide("p/n"), following.decide("q/x")) == (2, 2))
            assert following.http.put("/v1/data/other", json=1).is_success
            assert frozen.http.put("/v1/data/other", json=1).status_code == 403
            assert (frozen.decide("p/n"), frozen.decide("q/x")) == (1, 1)
            assert [bundle.digest for bundle in frozen.status().bundles] == digests
        assert sum("authorization" in each for each in remote.requests) == 1
        assert "is not pinned" in fail_to_start(*flags, *pins)


def test_a_broken_bundle_does_not_hold_back_the_changes_of_another(tmp_path):
    def other(text):
        return archive({".manifest": {"roots": ["q"]}, "q.rego": f"package q\nx := {text}"})

    with (
        bundle_server(numbered(1)) as first,
        bundle_server(other("1")) as second,
        Server(first.url, second.url, *quick(tmp_path)) as server,
    ):
        second.publish(other("("))
        server.wait_for_log("reload failed")
        first.publish(numbered(2))
        wait_until(lambda: server.decide("p/n") == 2)
        assert (server.decide("q/x"), server.status().last_error.code) == (1, "rego_parse_error")
        second.publish(other("3"))
        wait_until(lambda: server.decide("q/x") == 3 and not server.status().HasField("last_error"))

"""The HTTP port of a running server."""

import signal

from tests.support.server import Server, fail_to_start, write_bundle

POLICY = {"p.rego": "package p"}


def test_only_readiness_turns_red_during_shutdown(tmp_path):
    with Server(write_bundle(tmp_path, POLICY), "--shutdown-delay=1h") as server:
        for path in ("/health", "/health?bundles"):
            response = server.http.get(path)
            assert (response.status_code, response.text) == (200, "{}\n")
        server.process.send_signal(signal.SIGTERM)
        server.wait_for_log("shutting down")
        assert server.http.get("/health").status_code == 200
        for query in ("bundles", "bundles=true", "plugins"):
            response = server.http.get(f"/health?{query}")
            assert (response.status_code, list(response.json())) == (500, ["error"])


def test_an_address_in_use_is_an_error(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", POLICY)
    for address in ("127.0.0.1:0", f"unix:{tmp_path}/s"):
        with Server(bundle, "--http", address) as server:
            said = fail_to_start(bundle, "--http", server.http_address)
            assert f"cannot listen on {server.http_address}: address already in use" in said
            assert server.http.get("/health").is_success
            assert server.stop() == 0
    assert not (tmp_path / "s").exists()

"""A real server with credentials, and the guard that keeps these tests on the mock cloud."""

import pytest

from regate.bundles import BundleError
from tests.support.cloud import SECRET, Cloud
from tests.support.credentials import KINDS, download, remote_of, write_config
from tests.support.server import Server, fail_to_start, wait_until

LOGS = {"service": "s", "reporting": {"min_delay_seconds": 0, "max_delay_seconds": 0.05}}


@pytest.mark.parametrize(
    ("kind", "workers"),
    [("jwt bearer", 2), ("assume role", 1), ("gcp identity", 1), ("azure", 1)],
)
def test_it_retries_until_it_has_an_unsigned_bundle_and_uploads_logs(cloud, kind, workers):
    cloud.intercept = lambda _: len(cloud.requests) == 1 and (500, {}, SECRET)
    config = write_config(KINDS[kind], decision_logs=LOGS)
    flags = ["--bundle-wait=60s", "--log-level=debug", f"--workers={workers}"]
    with Server("--config", config, *flags) as server:
        assert server.decide("p/n") == 1
        wait_until(lambda: any(each.path == "/store/logs" for each in cloud.served), "an upload")
    assert SECRET not in "".join(server.lines)


def test_a_refusal_at_the_start_is_explained(cloud):
    cloud.intercept = lambda _: (401, {}, {"error": "invalid_client"})
    said = fail_to_start("--config", write_config(KINDS["client secret"]))
    assert "the OAuth2 server: the server answered 401 Unauthorized (invalid_client)" in said


def test_the_guard_refuses_another_address_here_and_in_a_server(refused_dials):
    with (other := Cloud()).listening(host="127.0.0.2") as origin:
        with pytest.raises(BundleError, match="may not dial"):
            download(remote_of({}, {"url": origin}))
        assert "may not dial" in fail_to_start("--config", write_config({}, {"url": origin}))
    assert (other.requests, refused_dials.read_text().split()) == ([], ["127.0.0.2"] * 2)
    refused_dials.write_text("")


def test_the_guard_refuses_a_name(cloud, refused_dials):
    with pytest.raises(BundleError):
        download(remote_of({}, {"url": cloud.origin.replace("127.0.0.1", "localhost")}))
    assert (cloud.requests, refused_dials.read_text().split()) == ([], ["localhost"])
    refused_dials.write_text("")

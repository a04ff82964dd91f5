"""What holds for every kind of credentials."""

import gzip
import logging
import pickle
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from regate.bundles import BundleError
from regate.bundles.remote.cache import BundleCache
from regate.bundles.remote.download import Remote
from regate.net.credentials import cache
from regate.net.services import Service, ServiceError, request
from regate.telemetry.log.outbox import WRITTEN
from regate.telemetry.log.uploads import UploadSink
from tests.support.cloud import BUNDLE, SECRET, Cloud
from tests.support.credentials import (
    ENVIRONMENT,
    EXPIRING,
    KINDS,
    REGISTRY,
    azure,
    config_of,
    download,
    gcp,
    oauth2,
    remote_of,
    s3,
)
from tests.support.server import wait_until

every_kind = pytest.mark.parametrize("kind", KINDS)
every_expiring_kind = pytest.mark.parametrize("kind", EXPIRING)


def presented(request):
    return request.signer.key_id if request.signer else request.headers["authorization"]


@every_kind
def test_it_downloads_a_bundle_and_uploads_logs_and_shows_no_secret(cloud, caplog, kind):
    caplog.set_level(logging.DEBUG)
    config = config_of(KINDS[kind], decision_logs={"service": "s"})
    [bundle] = config.bundles
    assert download(Remote(url=bundle.location, service=bundle.service)) == BUNDLE
    url, service = config.values["decision_log_url"], config.services["decision_log_url"]
    assert list(UploadSink(url, service, max_bytes=999).deliver([b"{}"])) == [(1, WRITTEN)]
    got, sent = cloud.served
    assert (sent.path, gzip.decompress(sent.body)) == ("/store/logs", b"[{}]")
    assert presented(got) == presented(sent)
    assert SECRET not in caplog.text + repr(config) + repr(service) + str(config.for_policies())


@every_kind
def test_a_service_is_a_value_and_reading_it_fetches_nothing(cloud, kind):
    used, fresh = remote_of(KINDS[kind]), remote_of(KINDS[kind])
    assert used.service.authorization() is None
    assert cloud.requests == []
    download(used)
    pickled = pickle.dumps(used)
    assert used == fresh == pickle.loads(pickled)
    assert pickled == pickle.dumps(fresh)  # so nothing that was fetched is in it
    assert download(pickle.loads(pickled)) == BUNDLE


@every_expiring_kind
def test_it_is_renewed_shortly_before_it_expires(cloud, monkeypatch, kind):
    remote, start = remote_of(EXPIRING[kind]), time.time()
    for elapsed in (0, 3000, 3590):
        monkeypatch.setattr(cache, "time", lambda now=start + elapsed: now)
        download(remote)
    first, second, third = map(presented, cloud.served)
    assert first == second != third


@every_expiring_kind
def test_threads_share_one_fetch(cloud, kind):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(download, [remote_of(EXPIRING[kind])] * 4)) == [BUNDLE] * 4
    assert len(set(map(presented, cloud.served))) == 1


@every_expiring_kind
@pytest.mark.parametrize(
    ("status", "body", "want"),
    [
        (400, {"error": SECRET, "message": SECRET, "__type": SECRET}, "400 Bad Request"),
        (500, SECRET, "500 Internal Server Error"),
        (200, f"{SECRET}\n{{", ""),
        (200, {"access_token": [SECRET], "Token": SECRET, "é": 1}, ""),
    ],
    ids=["refusal", "fault", "not-json", "wrong-json"],
)
def test_a_failure_holds_no_secret_and_is_not_remembered(cloud, caplog, kind, status, body, want):
    caplog.set_level(logging.DEBUG)
    remote = remote_of(EXPIRING[kind])
    cloud.intercept = lambda _: (status, {}, body)
    with pytest.raises(ServiceError) as raised:
        request(remote.service, remote.url, seconds=60)
    assert want in str(raised.value)
    assert SECRET not in caplog.text + "".join(traceback.format_exception(raised.value))
    cloud.intercept = lambda _: None
    assert download(remote) == BUNDLE


@every_expiring_kind
def test_a_silent_issuer_uses_up_only_the_time_limit(cloud, kind):
    remote, over = remote_of(EXPIRING[kind]), threading.Event()
    cloud.intercept = lambda _: over.wait() and (500, {}, "")
    try:
        with pytest.raises(ServiceError, match="timed out"):
            request(remote.service, remote.url, seconds=0.2)
    finally:
        over.set()


def test_a_request_keeps_its_time_limit_while_another_fetches(cloud):
    remote, over = remote_of(KINDS["client secret"]), threading.Event()
    cloud.intercept = lambda _: over.wait() and None
    with ThreadPoolExecutor(1) as pool:
        try:
            slow = pool.submit(download, remote)
            wait_until(lambda: cloud.requests, "the first fetch")
            with pytest.raises(ServiceError, match="timed out waiting for credentials"):
                request(remote.service, remote.url, seconds=0.05)
        finally:
            over.set()
    assert slow.result() == BUNDLE


@every_expiring_kind
def test_the_wait_that_a_busy_issuer_asks_for_reaches_the_caller(cloud, kind):
    remote = remote_of(EXPIRING[kind])
    cloud.intercept = lambda _: (429, {"Retry-After": "120"}, "")
    with pytest.raises(ServiceError, match="429") as raised:
        request(remote.service, remote.url, seconds=60)
    assert raised.value.retry_after == 120


@every_expiring_kind
def test_an_issuer_cannot_redirect(cloud, kind):
    with (other := Cloud()).listening() as origin:
        cloud.intercept = lambda each: (307, {"Location": origin + each.target}, "")
        with pytest.raises(BundleError, match="307"):
            download(remote_of(EXPIRING[kind]))
    assert other.requests == []


@every_kind
def test_another_origin_gets_no_credentials(cloud, kind):
    with (other := Cloud()).listening() as origin:
        other.intercept = lambda _: (200, {}, BUNDLE)
        cloud.intercept = lambda each: each.is_for_store and (302, {"Location": origin}, "")
        assert download(remote_of(KINDS[kind])) == BUNDLE
    [seen] = other.requests
    assert set(seen.headers) == {"host", "user-agent", "accept-encoding", "prefer"}


@pytest.mark.parametrize("kind", ["client secret", "environment"])
def test_a_redirect_within_the_origin_is_authorized(cloud, kind):
    moved = (302, {"Location": "/store/new"}, "")
    cloud.intercept = lambda each: each.path == "/store/bundle.tar.gz" and moved
    assert download(remote_of(KINDS[kind])) == BUNDLE
    assert [each.path for each in cloud.served] == ["/store/new"]


@pytest.mark.parametrize("kind", ["client secret", "gcp access", "azure"])
def test_a_revoked_token_is_not_sent_again(cloud, kind):
    download(remote := remote_of(KINDS[kind]))
    cloud.authorizations.clear()
    with pytest.raises(BundleError, match="401"):
        download(remote)
    assert download(remote) == BUNDLE


@pytest.mark.parametrize("kind", ["client secret", "gcp access", "environment", "web identity"])
@pytest.mark.parametrize("has_realm", [False, True])
def test_it_pulls_from_a_registry(cloud, kind, has_realm):
    cloud.realm = has_realm and f"{cloud.origin}/realm"
    assert download(remote_of(KINDS[kind], **REGISTRY)) == BUNDLE


def test_a_registry_cannot_send_the_credentials_to_another_origin(cloud):
    with (other := Cloud()).listening() as origin:
        cloud.realm = f"{origin}/realm"
        with pytest.raises(BundleError, match="another origin, which gets no credentials"):
            download(remote_of(KINDS["gcp access"], **REGISTRY))
    assert ["authorization" in each.headers for each in other.requests] == [False]


def test_each_identity_has_a_cache_file_of_its_own(monkeypatch):
    def file_of(credentials):
        return BundleCache("cache", remote_of(credentials)).path

    similar = [
        {},
        oauth2(client_id="other", client_secret=f"{SECRET}-client"),
        oauth2(signing_key="client", additional_claims={"sub": "other"}),
        s3(metadata_credentials={"iam_role": "other"}),
        s3(profile_credentials={"profile": "other"}),
        gcp(scopes=["read"], access_token_path="/other"),
        azure(client_id="other"),
    ]
    files = list(map(file_of, [*KINDS.values(), *similar]))
    assert files == list(map(file_of, [*KINDS.values(), *similar]))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "OTHER")
    assert len({*files, file_of(s3(**ENVIRONMENT))}) == len(files) + 1


def test_a_cache_file_from_before_these_credentials_keeps_its_name():
    remote = Remote(url="https://127.0.0.1/b", service=Service(token="t", headers={"A": "b"}))
    assert BundleCache("cache", remote).path.stem == (
        "bb0a3db76d50a83d69fa80830e83757bfeddb6ce10619537f6da48994a36a05b"
    )

"""Pulling from the real docker-registry."""

import json
import re
import time
from base64 import b64encode
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from regate import Policy
from regate.bundles import BundleError, parse_bundle
from regate.bundles.remote.download import Downloader, Remote
from regate.compat.crypto import jws
from regate.net.services import Service
from tests.support.bundle_server import bundle_server, numbered
from tests.support.certificates import authority, issue
from tests.support.registry import HTPASSWD, running_registry
from tests.support.server import wait_until


def pull(url, **service):
    download = Downloader(Remote(url=url, service=Service(**service))).download()
    return parse_bundle(download.files).revision


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("oci") / "registry") as running:
        yield running


def test_by_tag_and_by_digest(registry):
    first = registry.push("team/a", "latest", numbered(1))
    registry.push("team/a", "latest", numbered(2))
    url = f"oci://{registry.host}/team/a"
    references = ("", ":latest", f"@{first}", f":latest@{first}")
    assert [Policy.load(url + each).evaluate("p/n") for each in references] == [2, 2, 1, 1]


def test_a_manifest_that_was_changed_in_storage_is_refused(registry):
    pinned, other = (registry.push("team/b", "v", numbered(number)) for number in (3, 4))
    registry.stored(pinned).write_bytes(registry.stored(other).read_bytes())
    with pytest.raises(BundleError, match="the manifest does not match its digest"):
        pull(f"oci://{registry.host}/team/b@{pinned}")


@pytest.mark.parametrize(
    ("reference", "service", "want"),
    [
        ("team/c:text", {}, "no layer of the type"),
        ("team/c:gone", {}, "404"),
        ("team/../c", {}, "expected oci://"),
        ("team/c:text", {"plain_http": False}, "SSL"),
    ],
)
def test_refusals(registry, reference, service, want):
    registry.push("team/c", "text", numbered(5), media_type="text/plain")
    with pytest.raises(BundleError, match=want):
        pull(f"oci://{registry.host}/{reference}", **service)


def test_basic_authentication_over_tls(tmp_path):
    identity = issue("registry", hosts=["127.0.0.1"])
    (tmp_path / "users").write_text(HTPASSWD)
    auth = {"htpasswd": {"realm": "test", "path": str(tmp_path / "users")}}
    trust = {"ca_cert": str(identity.write(tmp_path)[0])}
    with running_registry(tmp_path / "registry", identity, auth=auth) as registry:
        registry.client.auth = ("ada", "hunter2")
        registry.push("p", "v", numbered(1))
        url = f"oci://{registry.host}/p:v"
        assert pull(url, username="ada", token="hunter2", **trust) == "r1"
        assert pull(url.replace("//", "//ada:hunter2@"), **trust) == "r1"
        assert (
            pull(url, token="ada:hunter2", token_scheme="Basic", encode_token=True, **trust) == "r1"
        )
        with pytest.raises(BundleError, match="401"):
            pull(url, username="ada", token="wrong", **trust)


def test_token_authentication(tmp_path):
    signer = authority("issuer")

    def token(repository, *actions):
        chain = [b64encode(signer.certificate.public_bytes(Encoding.DER)).decode()]
        header = {"alg": "ES256", "typ": "JWT", "x5c": chain}
        access = [{"type": "repository", "name": repository, "actions": actions}]
        claims = {"iss": "issuer", "aud": "registry", "exp": int(time.time()) + 600}
        sections = (json.dumps(each).encode() for each in (header, claims | {"access": access}))
        return jws.sign(*sections, jws.SigningKey(signer.key), "ES256")

    def issue_token(path, headers):
        if headers.get("authorization") != f"Basic {b64encode(b'ada:hunter2').decode()}":
            return (401,)
        query = parse_qs(urlsplit(path).query)
        assert query["service"] == ["registry"]
        _, repository, action = query["scope"][0].split(":")
        return 200, {}, json.dumps({"token": token(repository, action)}).encode()

    with bundle_server(respond=issue_token) as issuer:
        settings = {"realm": f"{issuer.origin}/token", "service": "registry", "issuer": "issuer"}
        auth = {"token": settings | {"rootcertbundle": str(signer.write(tmp_path)[0])}}
        with running_registry(tmp_path / "registry", auth=auth) as registry:
            registry.client.headers["Authorization"] = f"Bearer {token('a/p', 'pull', 'push')}"
            registry.push("a/p", "v", numbered(1))
            url = f"oci://{registry.host}/a/p:v"
            assert pull(url, username="ada", token="hunter2") == "r1"
            assert len(issuer.requests) == 1
            with pytest.raises(BundleError, match="asking for a token: the server answered 401"):
                pull(url)


def test_a_host_that_was_redirected_to_cannot_ask_for_the_credentials():
    with bundle_server() as other:
        other.respond = lambda *_: (401, {"WWW-Authenticate": f'Bearer realm="{other.origin}/t"'})
        with bundle_server(respond=lambda *_: (307, {"Location": other.url})) as front:  # noqa: SIM117
            with pytest.raises(BundleError, match="401"):
                pull(f"oci://127.0.0.1:{front.port}/p:v", token="hunter2")
    assert [each.get("authorization") for each in other.requests] == [None]


def test_an_unchanged_tag_is_polled_with_head(registry):
    def manifest_requests():
        return re.findall(r'"(GET|HEAD) /v2/team/polled/manifests/', registry.log())

    registry.push("team/polled", "v", numbered(1))
    downloader = Downloader(Remote(url=f"oci://{registry.host}/team/polled:v"))
    first = downloader.download()
    assert [downloader.download(), downloader.download()] == [first, first]
    registry.push("team/polled", "v", numbered(2))
    assert parse_bundle(downloader.download().files).revision == "r2"
    wait_until(lambda: len(manifest_requests()) == 5, "the registry's log")
    assert sorted(manifest_requests()) == ["GET", "GET", "HEAD", "HEAD", "HEAD"]

"""Downloads: the protocol, credentials, deltas and the cache."""

import gzip
import json
import pickle
from base64 import b64encode
from hashlib import sha256

import pytest

from regate import Policy
from regate.bundles import BundleError, parse_bundle
from regate.bundles.keys import read_key
from regate.bundles.remote.cache import BundleCache
from regate.bundles.remote.download import Downloader, Remote, unpack
from regate.bundles.signatures import Verification, signature_of
from regate.net.services import Service, public_url
from tests.support.bundle_server import archive, bundle_server, delta, numbered, numbered_files
from tests.support.certificates import authority, issue
from tests.support.commands import run_regate
from tests.support.trees import tar_bytes

KEY = read_key("secret", "HS256")
KEYED = Verification(keys={"k": KEY})


def download(url, **service):
    return Downloader(Remote(url=url, service=Service(**service))).download()


def data_of(result):
    return parse_bundle(result.files).data["d"]


def signed(files):
    contents = {
        name: (text if isinstance(text, str) else json.dumps(text)).encode()
        for name, text in files.items()
    }
    return archive(contents | {".signatures.json": signature_of(contents, KEY, "k", {})})


def test_a_url_works_wherever_a_bundle_does(tmp_path, monkeypatch):
    monkeypatch.setenv("REGATE_BUNDLE_TOKEN", "hunter2")
    with bundle_server(numbered(7)) as remote:
        assert Policy.load(remote.url).evaluate("p/n") == 7
        assert [each["authorization"] for each in remote.requests] == ["Bearer hunter2"]
        for flag in ("-b", "-d"):
            assert run_regate("eval", flag, remote.url, "-f", "raw", "p/n").stdout == "7\n"
        run_regate("build", "-b", remote.url, "-o", str(tmp_path / "copy.tar.gz"))
    assert Policy.load(tmp_path / "copy.tar.gz").evaluate("p/n") == 7


def test_only_news_is_downloaded():
    with bundle_server(numbered(1)) as remote:
        downloader = Downloader(Remote(url=remote.url))
        first, etag = downloader.download(), remote.etag
        assert downloader.download() is first
        remote.publish(numbered(2))
        assert data_of(downloader.download()) == {"n": 2}
    assert [each.get("if-none-match") for each in remote.requests] == [None, etag, etag]
    assert pickle.loads(pickle.dumps(first.files)) == first.files


def test_a_token_file_is_read_for_each_request(tmp_path):
    with bundle_server(numbered(1)) as remote:
        for text in ("one\n", "\ufefftwo\r\n"):
            (tmp_path / "token").write_text(text, encoding="utf-8")
            download(remote.url, token_file=str(tmp_path / "token"))
    assert [each["authorization"] for each in remote.requests] == ["Bearer one", "Bearer two"]


def test_credentials_stay_with_their_origin():
    with bundle_server(numbered(1)) as other:
        moves = {"/bundle.tar.gz": "/moved", "/moved": other.url}
        with bundle_server(respond=lambda path, _: (302, {"Location": moves[path]})) as remote:
            assert data_of(download(remote.url, token="t", headers={"x-key": "k"})) == {"n": 1}
    sent = [(each.get("authorization"), each.get("x-key")) for each in remote.requests]
    assert sent == [("Bearer t", "k")] * 2
    assert not other.requests[0].keys() & {"authorization", "x-key"}


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("http://ada:hunter2@{host}/b?sig=hunter2", {}),
        ("http://ada:hunter2/x@{host}/b", {}),
        ("http://{host}/b", {"token": "hunter2\nX: y"}),
        ("http://{host}/b", {"headers": {"X-Key": "hunter2\r"}}),
        ("oci://ada:hunter2@{host}/b:v1", {}),
    ],
)
def test_errors_hold_no_secret(url, service):
    with bundle_server(respond=lambda *_: (403, {}, b"hunter2")) as remote:  # noqa: SIM117
        with pytest.raises(BundleError, match="download failed") as caught:
            download(url.format(host=f"127.0.0.1:{remote.port}"), **service)
    assert "hunter2" not in str(caught.value)


def test_a_login_in_the_url_is_basic():
    with bundle_server(numbered(1)) as remote:
        assert download(remote.url.replace("//", "//ada:p%40ss@")).files.name == remote.url
    assert remote.requests[0]["authorization"] == f"Basic {b64encode(b'ada:p@ss').decode()}"
    assert public_url("oci://u:p@h/r@sha256:ab") == "oci://h/r@sha256:ab"


def test_tls(tmp_path):
    root = authority()
    tls = issue("server", root, hosts=["127.0.0.1"]).server_context(tmp_path, root)
    trust = {"ca_cert": str(root.write(tmp_path, "ca")[0])}
    certificate, key = map(str, issue("client", root).write(tmp_path))
    identity = {"client_cert": certificate, "client_key": key}
    with bundle_server(numbered(1), tls=tls) as remote, bundle_server(numbered(2)) as plain:
        assert data_of(download(remote.url, **trust, **identity)) == {"n": 1}
        with pytest.raises(BundleError, match="not trusted"):
            download(remote.url, **identity)
        with pytest.raises(BundleError, match="download failed"):
            download(remote.url, **trust)
        remote.respond = lambda *_: (307, {"Location": plain.url})
        with pytest.raises(BundleError, match="not HTTPS"):
            download(remote.url, **trust, **identity)


@pytest.mark.parametrize(
    ("respond", "fault", "limits", "want"),
    [
        ((302, {"Location": "/again"}), None, {}, "stopped after 10 redirects"),
        ((304,), None, {}, "304 Not Modified"),
        ((200, {}, b"<html>"), None, {}, "not a valid .tar.gz"),
        ((200, {}, delta()), None, {}, "no bundle to change"),
        ((200, {}, bytes(9000)), None, {"max_bytes": 999}, "download failed: larger than"),
        ((200, {}, bytes(9000)), "cut quietly", {"max_bytes": 999}, "download failed: larger"),
        (None, None, {"max_file_bytes": 10}, "p.rego: larger than the limit of 10 bytes"),
    ],
    ids=["loop", "304", "page", "delta", "declared size", "streamed size", "file size"],
)
def test_refusals(respond, fault, limits, want):
    with bundle_server(numbered(1), respond=lambda *_: respond) as remote:
        remote.fault = fault
        with pytest.raises(BundleError, match=want):
            Downloader(Remote(url=remote.url, **limits)).download()


@pytest.mark.parametrize(
    ("content", "want"),
    [
        (delta(("upsert", "/x/y", 1)), "do not permit"),
        (delta(("upsert", "/dd", 1)), "do not permit"),
        (delta(("replace", "/d/gone", 1)), "does not exist"),
        (delta(("remove", "/d/n/deeper")), "does not exist"),
        (delta(("move", "/d/n")), "expected a `path`"),
        (delta(**{"q.rego": "package p"}), "may hold no policy"),
        (delta(**{".manifest": {"roots": ["d"]}}), "roots must be those"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_after_a_delta_that_does_not_fit_a_whole_bundle_is_asked_for(content, want):
    with bundle_server(numbered(1)) as remote:
        downloader = Downloader(Remote(url=remote.url))
        downloader.download()
        etag = remote.etag
        remote.publish(content)
        with pytest.raises(BundleError, match=want):
            downloader.download()
        remote.publish(numbered(2))
        assert data_of(downloader.download()) == {"n": 2}
    asked = [(each["prefer"], each["if-none-match"]) for each in remote.requests[1:]]
    assert asked == [("modes=snapshot,delta", etag), ("modes=snapshot", etag)]


def test_a_long_run_of_deltas_ends_in_a_whole_bundle():
    def respond(_, headers):
        count = len(remote.requests)
        content = (
            delta(("upsert", "/d/n", count)) if "if-none-match" in headers else numbered(count)
        )
        return 200, {"ETag": f'"{count}"'}, content

    with bundle_server(respond=respond) as remote:
        downloader = Downloader(Remote(url=remote.url))
        lengths = [len(downloader.download().archives) for _ in range(103)]
    assert lengths[-3:] == [101, 1, 2]


def test_a_delta_that_is_sent_again_is_applied_once():
    content = numbered(1, **{"d/data.json": {"list": []}})
    with bundle_server(respond=lambda *_: (200, {}, content)) as remote:
        downloader = Downloader(Remote(url=remote.url))
        downloader.download()
        content = delta(("upsert", "/d/list/-", 1))
        assert [data_of(downloader.download()) for _ in range(2)] == [{"list": [1]}] * 2


def test_with_a_key_deltas_and_the_cache_are_verified(tmp_path):
    remote = Remote(url="https://bundles.example/b", verification=KEYED)
    base = unpack(remote, [signed(numbered_files(1))])
    with pytest.raises(BundleError, match="not signed"):
        unpack(remote, [delta(("upsert", "/d/n", 2))], base)
    patch = {"patch.json": {"data": [{"op": "upsert", "path": "/d/n", "value": 2}]}}
    cache = BundleCache(str(tmp_path), remote)
    cache.save(unpack(remote, [signed(patch)], base))
    assert data_of(cache.load()) == {"n": 2}
    trusting = Remote(url=remote.url, verification=Verification(skip=True))
    for archives in ([numbered(3)], [*base.archives, delta(("upsert", "/d/n", 3))]):
        BundleCache(str(tmp_path), trusting).save(unpack(trusting, archives))
        with pytest.raises(BundleError, match="not signed"):
            cache.load()


def version_1_cache(folder):
    """Byte by byte, as the first release wrote it. Every later one must read it."""
    whole = gzip.compress(tar_bytes(("/p.rego", "package p"), ("/d/data.json", '{"n": 1}')))
    patch = '{"data": [{"op": "upsert", "path": "/d/m", "value": 2}]}'
    archives = [whole, gzip.compress(tar_bytes(("/patch.json", patch)))]
    listed = [f'{{"size":{len(each)},"sha256":"{sha256(each).hexdigest()}"}}' for each in archives]
    index = f'{{"url":"https://bundles.example/b","archives":[{",".join(listed)}]}}\n'
    name = sha256(b"https://bundles.example/b\n\n\n/run/token\n\nX-Tenant: a").hexdigest()
    path = folder / f"{name}.bundle"
    path.write_bytes(b"regate-bundle-cache 1\n" + index.encode() + b"".join(archives))
    service = Service(token_file="/run/token", headers={"X-Tenant": "a"})
    return path, BundleCache(str(folder), Remote(url="https://bundles.example/b", service=service))


def test_a_cache_of_version_1_opens(tmp_path):
    assert data_of(version_1_cache(tmp_path)[1].load()) == {"n": 1, "m": 2}


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:40],
        lambda content: content[:-1],
        lambda content: content + b"x",
        lambda content: content.replace(b"cache 1", b"cache 2"),
        lambda content: content.replace(b"{", b'{"deep":' + b"[" * 1_000_000, 1),
    ],
)
def test_a_damaged_cache_is_refused(tmp_path, damage):
    path, cache = version_1_cache(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BundleError, match=r"damaged|not a cache"):
        cache.load()

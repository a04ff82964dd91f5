"""What each release stored still opens, whole and with the meaning that the release gave it."""

import tarfile
from pathlib import Path

import pytest
import yaml

from tests.release.samples import (
    RELEASES,
    cache_name,
    denied_among,
    explain,
    output_of,
    read_json,
    replay,
)
from tests.support.bundle_server import archive
from tests.support.server import Server, fail_to_start
from tests.support.web import refusing_url

WORDED_FOR_PEOPLE = {"summary", "text", "detail", "remarks"}


@pytest.fixture
def release(request, monkeypatch):
    """Samples name each other by relative paths."""
    monkeypatch.chdir(request.param)


each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda r: r.name, indirect=True)


def each_case_in(file):
    cases = [
        pytest.param(release, case, id=f"{release.name}-{Path(case['file']).name}")
        for release in RELEASES
        for case in read_json(release / file)
    ]
    return pytest.mark.parametrize(("release", "case"), cases, indirect=["release"])


@each_release
def test_a_registration_admits_and_denies_the_pods_that_it_did(release):
    released = read_json(Path("pods.json"))
    assert denied_among(released["pods"]) == released["denied"]


@each_release
def test_a_registration_loses_nothing_when_it_is_registered_again(release):
    stored = yaml.safe_load(Path("shapes/registration.yaml").read_bytes())
    again = yaml.safe_load(output_of("shape", "register", "shapes/registration.yaml"))
    assert as_far_as(stored, again) == stored


@each_release
@pytest.mark.parametrize("bundle", ["policy.tar.gz", "candidate.tar.gz"])
def test_a_decision_log_replays_as_it_did(release, bundle):
    report, released = replay("decisions.jsonl", bundle), read_json(Path("replays.json"))[bundle]
    assert report["counts"]["decisions"] == len(Path("decisions.jsonl").read_bytes().splitlines())
    assert as_far_as(released, report) == released


@each_release
def test_an_explanation_keeps_its_fields(release):
    for case in read_json(Path("explanations.json")):
        released, now = unworded(case["json"]), unworded(explain(case["path"], case["input"]))
        assert as_far_as(released, now) == released


@each_case_in("signed.json")
def test_a_signed_bundle_verifies_and_has_the_digest_that_it_had(release, case):
    with Server(case["file"], *case["flags"], "--frozen-digest", case["digest"]) as server:
        assert (server.status().revision, server.decide("p/n")) == (case["revision"], case["n"])


@each_release
def test_a_released_signature_does_not_cover_other_content(release, tmp_path):
    case = read_json(Path("signed.json"))[0]
    with tarfile.open(case["file"]) as signed:
        files = {each.name.lstrip("/"): signed.extractfile(each).read() for each in signed}
    files["data.json"] = {"d": {"n": 2}}
    (tmp_path / "changed.tar.gz").write_bytes(archive(files))
    assert "data.json" in fail_to_start(tmp_path / "changed.tar.gz", *case["flags"])


@each_case_in("caches.json")
def test_a_cache_serves_while_its_server_is_down(release, case, tmp_path):
    # The recorded port may be another program's now, so the cache moves to one that is ours.
    with refusing_url() as origin:
        url = f"{origin}bundle.tar.gz"
        content = Path(case["file"]).read_bytes().replace(case["url"].encode(), url.encode(), 1)
        (tmp_path / cache_name(url, case["client"])).write_bytes(content)
        with Server(url, f"--bundle-cache-dir={tmp_path}", *case["flags"]) as server:
            assert (server.status().revision, server.decide("p/n")) == (case["revision"], case["n"])


def as_far_as(released, value):
    """The value without the fields that were added since the release."""
    if isinstance(released, dict) and isinstance(value, dict):
        return {key: as_far_as(released[key], value[key]) for key in released if key in value}
    if isinstance(released, list) and isinstance(value, list) and len(released) == len(value):
        return list(map(as_far_as, released, value))
    return value


def unworded(value):
    if isinstance(value, dict):
        return {
            key: type(item) if key in WORDED_FOR_PEOPLE else unworded(item)
            for key, item in value.items()
        }
    return list(map(unworded, value)) if isinstance(value, list) else value

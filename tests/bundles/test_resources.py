"""Kubernetes YAML in bundles: reading, reloading, checking and packing it."""

import pytest

from regate import Policy, RegoError
from regate.admission import compile_admission
from regate.bundles import fingerprint, read_bundle
from regate.bundles.resources import parse_resources
from tests.support.admission import as_yaml, constraint, manifest, request, template
from tests.support.commands import run_opa, run_regate

POD = as_yaml(manifest(name="café"))
LISTING = {"apiVersion": "v1", "kind": "List", "items": [manifest(name="a"), manifest(name="b")]}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "b/more").mkdir(parents=True)
    (tmp_path / "b/template.yaml").write_text(as_yaml(template()))
    (tmp_path / "b/more/constraint.yml").write_text(as_yaml(constraint()))
    return tmp_path / "b"


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (POD.encode(), [("café", 1)]),
        (POD.replace("\n", "\r\n").encode("utf-8-sig"), [("café", 1)]),
        (POD.encode("utf-16"), [("café", 1)]),
        (f"---\n# nothing\n---\n{POD}---\n".encode(), [("café", 4)]),
        (as_yaml(LISTING).encode(), [("a", 4), ("b", 9)]),
        (b"{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}]}", [("a", 1)]),
        (b"{apiVersion: v1, kind: List, items: null}", []),
        (
            b'{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "\\ud83d\\ude00"}}',
            [("😀", 1)],
        ),
        (b"", []),
        (b"apiVersion: v2\nname: chart\n", []),
        (b"steps: [unclosed", []),
    ],
)
def test_reading(content, found):
    assert [(each.name, each.line) for each in parse_resources("f.yaml", content)] == found


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (POD + "spec: [", "invalid YAML"),
        (POD + POD.replace("name: ", "name: x"), "f.yaml:8: `metadata` is already set on line 3"),
        (as_yaml(constraint(match={})) + "  match: {name: a}\n", "`match` is already set"),
        (POD.replace("apiVersion", "apiversion"), "no `apiVersion`"),
        (POD.replace("kind", "knd"), "no `kind`"),
        ("apiVersion:constraints.gatekeeper.sh/v1beta1\nkind:Check\n", "no `apiVersion`"),
        (as_yaml(LISTING | {"items": [1]}), "not a Kubernetes object"),
    ],
)
def test_a_damaged_object_is_an_error(text, words):
    with pytest.raises(RegoError) as raised:
        parse_resources("f.yaml", text.encode())
    assert words in str(raised.value)


def test_reloading(folder):
    first, stamp = read_bundle(folder), fingerprint(folder)
    (folder / "more/constraint.yml").write_text(as_yaml(constraint("renamed")))
    second = read_bundle(folder, previous=first)
    assert (fingerprint(folder), second.revision) != (stamp, first.revision)
    assert [each in first.resources for each in second.resources] == [False, True]


def test_a_bundle_of_yaml_alone_fits_beside_another(folder, tmp_path):
    (tmp_path / "rego").mkdir()
    (tmp_path / "rego/p.rego").write_text("package p\nx := 1")
    assert Policy.load(folder, "rego").evaluate("data") == {"p": {"x": 1}}


@pytest.mark.parametrize("paths", [["b"], ["-b", "b"], ["b/template.yaml", "b/more"]])
def test_build_carries_it(folder, paths):
    assert run_regate("build", *paths).status == 0
    bundle = read_bundle("bundle.tar.gz")
    assert compile_admission([bundle]).admit(request(manifest())).message == "[c] no"
    assert run_opa("eval", "-b", "bundle.tar.gz", "-f", "raw", "data").stdout == "{}\n"


def test_without_admission_policy_a_loose_object_is_data_as_in_opa(folder, tmp_path):
    (tmp_path / "pod.yaml").write_text(as_yaml(manifest()))
    assert run_regate("build", "pod.yaml").status == 0
    assert read_bundle("bundle.tar.gz").data == manifest()


@pytest.mark.parametrize("command", [["check"], ["check", "-b"], ["build"], ["build", "-b"]])
@pytest.mark.parametrize("text", [as_yaml(constraint(mach={})), as_yaml(constraint()) + "\tx"])
def test_a_fault_stops_check_and_build(folder, tmp_path, command, text):
    (folder / "more/constraint.yml").write_text(text)
    outcome = run_regate(*command, "b")
    assert outcome.status == 1
    assert "b/more/constraint.yml:6" in outcome.stderr
    assert not (tmp_path / "bundle.tar.gz").exists()

import copy
import gc
import json
import pickle
import weakref

import pytest

from regate.bundles import (
    BundleError,
    BundleFiles,
    merge_bundles,
    parse_bundle,
    read_bundle,
)
from regate.rego.errors import RegoError
from tests.support.commands import run_opa
from tests.support.trees import as_bytes, write_tarball, write_tree

V0, V1 = "package old\nallow { true }", "package new\nallow if true"


def manifest(**fields):
    return {".manifest": json.dumps(fields)}


def files_of(files, name="bundle"):
    return BundleFiles(name, {path: as_bytes(content) for path, content in files.items()})


def parse(files, name="bundle", **options):
    return parse_bundle(files_of(files, name), **options)


LAYOUTS = {
    "placement": {"data.json": '{"a": 1}', "b/c/data.yaml": "d: 2", "e/data.yml": "[3]"},
    "other-names": {"a/data.json": "1", "a/more.json": "2", "b/Data.json": "3", "c.yaml": "x: 1"},
    "objects-merge": {"data.json": '{"a": {"b": {"x": 1}}}', "a/b/data.json": '{"y": 2}'},
    "json-beside-yaml": {"a/data.json": '{"x": 1}', "a/data.yaml": "z: 2"},
    "equal-values-conflict": {"data.json": '{"a": 1}', "a/data.json": "1"},
    "object-on-scalar": {"a/data.json": "1", "a/b/data.json": "2"},
    "object-on-null": {"data.json": '{"a": null}', "a/data.json": "{}"},
    "array-at-the-top": {"data.json": "[1]"},
    "empty-yaml": {"a/data.yaml": "# nothing yet\n"},
    "empty-yaml-at-the-top": {"data.yaml": "", "a/data.json": "1"},
    "empty-json": {"a/data.json": ""},
    "two-yaml-documents": {"data.yaml": "a: 1\n---\nb: 2"},
    "yaml-scalars": {"data.yaml": "d: 2026-01-02\nt: 12:30\nb: yes\n7: 010\ne: 1e3"},
    "json-in-yaml": {"data.yaml": '{\n\t"a": "x\\/y"\n}'},
    "dotted-folders": {".hidden/data.json": "1", "a.b/.c/data.json": "2"},
    "empty-module": {"p.rego": "", "a/data.json": "1"},
    "in-roots": {**manifest(roots=["/a/b/", "c"]), "a/b/data.json": "1", "data.json": '{"c": 2}'},
    "data-outside": {**manifest(roots=["a/b"]), "a/data.json": '{"b": 1, "c": 2}'},
    "data-above": {**manifest(roots=["a/b"]), "a/data.json": "1"},
    "object-outside": {**manifest(roots=["a"]), "b/data.json": "{}"},
    "root-is-no-text-prefix": {**manifest(roots=["a"]), "ab/data.json": "1"},
    "package-inside": {**manifest(roots=["a/b-c"]), "p.rego": 'package a["b-c"].d'},
    "package-outside": {**manifest(roots=["a"]), "p.rego": "package ab"},
    "package-above": {**manifest(roots=["a/b"]), "p.rego": "package a"},
    "no-roots": {**manifest(roots=[]), "p.rego": "package a"},
    "null-fields": {**manifest(roots=None, revision=None, other=1), "a/data.json": "1"},
    "field-case": {**manifest(Roots=["a"]), "b/data.json": "1"},
    "roots-overlap": {**manifest(roots=["a/b", "a-", "a"]), "a/data.json": "{}"},
    "roots-repeat": {**manifest(roots=["a", "a"]), "a/data.json": "{}"},
    "roots-as-text": {**manifest(roots="a"), "a/data.json": "1"},
    "revision-as-number": {**manifest(revision=1), "a/data.json": "1"},
    "yaml-manifest": {".manifest": "revision: x", "a/data.json": "1"},
    "nested-manifest": {"x/.manifest": '{"roots": ["a"]}', "b/data.json": "1"},
    "v0": {**manifest(rego_version=0), "p.rego": V0},
    "v0-file-in-v1": {**manifest(rego_version=1), "p.rego": V0},
    "unknown-version": {**manifest(rego_version=2), "p.rego": V1},
    **{
        f"file-version-{glob}": {
            **manifest(rego_version=1, file_rego_versions={glob: 0}),
            "a/b/old.rego": V0,
            "new.rego": V1,
        }
        for glob in ["/a/b/old.rego", "*/old.rego", "/a/*", "/a/{b,c}/ol?.rego", "/b/*"]
    },
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_means_what_it_means_to_opa(tmp_path, files):
    folder = write_tree(tmp_path / "bundle", files)
    members = [(f"/{path}", content) for path, content in files.items()]
    tarball = write_tarball(tmp_path / "bundle.tar.gz", *members)
    opa = run_opa("eval", "-b", tarball, "-f", "raw", "data")
    for path in (folder, tarball):
        if opa.status != 0:
            with pytest.raises(RegoError):
                read_bundle(path)
            continue
        bundle, wanted = read_bundle(path), json.loads(opa.stdout)
        for module in bundle.modules:
            del wanted[module.package[0]]
        assert bundle.data == wanted


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "bundle: nothing to load"),
        ({**manifest(revision="1"), "data.json": "{}"}, "bundle: nothing to load"),
        ({"a/data.json": '{\n"x": }'}, "bundle/a/data.json:2: invalid JSON"),
        ({"a/data.yaml": "a: 1\nb: [\nc: }"}, "bundle/a/data.yaml:3: "),
        ({"p.rego": b"package p\n# caf\xe9"}, "bundle/p.rego:2: the text is not valid UTF-8"),
        (
            {"a/data.json": '{"b": 1}', "data.yaml": "a: {b: 2}"},
            "bundle/data.yaml: merge error: data.a.b is also set by bundle/a/data.json",
        ),
        (
            {**manifest(roots=["a"]), "b/data.json": "1"},
            "bundle/b/data.json: manifest roots ['a'] do not permit data at path '/b'",
        ),
        (
            {**manifest(roots=["a"]), "p.rego": "\npackage b"},
            "bundle/p.rego:2:1: bundle_error: manifest roots ['a'] do not permit package b",
        ),
        (manifest(rego_version=True), "bundle/.manifest: rego_version must be 0 or 1"),
        (manifest(file_rego_versions={"[a": 0}), "not a valid glob"),
        ({".manifest": "{}", "a/.manifest": "{}"}, "more than one manifest"),
    ],
)
def test_an_error_names_its_place(files, message):
    with pytest.raises(RegoError) as caught:
        parse(files)
    assert message in str(caught.value)


def test_a_missing_path_is_an_error_that_can_cross_processes(tmp_path):
    with pytest.raises(BundleError, match="nowhere: no such file") as caught:
        read_bundle(tmp_path / "nowhere")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_every_broken_file_is_reported_at_once():
    broken = {"a.rego": "package a\nx :=", "b.rego": "packag", "c/data.json": "{", "data.yml": "["}
    with pytest.raises(RegoError) as caught:
        parse({**broken, "fine.rego": V1})
    assert [path for path in broken if f"bundle/{path}" not in str(caught.value)] == []


@pytest.mark.parametrize(
    ("path", "text"),
    [("p.rego", "package p\n# é\nx := 1\n"), ("data.json", '{\n"é": 1}'), ("data.yaml", "é: 1\n")],
)
def test_files_as_windows_saves_them(path, text):
    clean = parse({path: text, **manifest(revision="1")})
    windows = "\ufeff" + text.replace("\n", "\r\n")
    saved = parse({path: windows, ".manifest": '\ufeff{"revision": "1"}\r\n'})
    assert (saved.data, saved.revision) == (clean.data, "1")
    assert [len(each.rules) for each in saved.modules] == [len(m.rules) for m in clean.modules]


def test_empty_yaml_documents_are_passed_over():
    assert parse({"data.yaml": "---\n# generated\n---\na: 1\n---\n"}).data == {"a": 1}


def test_data_that_is_empty_for_now_loads_if_it_names_its_roots():
    assert parse({**manifest(roots=["blocked"]), "data.json": "{}"}).roots == ("blocked",)


def test_revision():
    named = parse({"p.rego": V1, **manifest(revision="v7", metadata={"team": "a"})})
    assert (named.revision, named.metadata) == ("v7", {"team": "a"})
    assert parse({"p.rego": V1}).revision == parse({"p.rego": V1}, "elsewhere").revision
    variations = [{"p.rego": V1}, {"q.rego": V1}, {"p.rego": V1 + "\n"}]
    assert len({parse(files).revision for files in variations}) == 3


def test_the_manifest_outranks_the_caller_who_outranks_detection():
    both = "package p\nx := 1"
    assert [module.version for module in parse({"a.rego": V0, "b.rego": V1}).modules] == [0, 1]
    assert parse({"p.rego": both}, rego_version=0).modules[0].version == 0
    stated = parse({"p.rego": both, **manifest(rego_version=1)}, rego_version=0)
    assert stated.modules[0].version == 1


def test_unchanged_files_are_reused_and_the_old_revision_is_untouched():
    files = {"a.rego": V1, "b.rego": "package b", "data.json": '{"x": {"y": [1]}}'}
    old = parse(files)
    old_data = copy.deepcopy(old.data)
    new = parse({**files, "b.rego": "package c", "x/z/data.json": "2"}, previous=old)
    assert new.modules[0] is old.modules[0]
    assert new.modules[1].package == ("c",)
    assert new.data == {"x": {"y": [1], "z": 2}}
    assert new.data["x"]["y"] is old.data["x"]["y"]
    assert old.data == old_data
    assert parse(files, previous=new).data == old_data


def test_a_file_is_read_again_when_its_version_changes():
    with pytest.raises(RegoError):
        parse({"p.rego": V0, **manifest(rego_version=1)}, previous=parse({"p.rego": V0}))


def test_a_bundle_keeps_no_raw_bytes():
    files = files_of({"data.json": '{"a": 1}'})
    alive, raw = weakref.ref(files), files.contents["data.json"]
    bundle = parse_bundle(files)
    del files
    assert alive() is None
    assert not any(each is raw for each in gc.get_referents(*bundle.parsed.values()))


def test_bundles_with_separate_roots_merge():
    first = parse({**manifest(roots=["a/x", "new"]), "a/x/data.json": "1", "p.rego": V1})
    second = parse({**manifest(roots=["a/xy"]), "a/xy/data.json": "2"})
    assert merge_bundles([first, second]) == (first.modules, {"a": {"x": 1, "xy": 2}})
    assert first.data == {"a": {"x": 1}}


@pytest.mark.parametrize("roots", [None, ["a"], ["z", "a/b/c"], ["a/b"]])
def test_overlapping_roots_name_both_bundles(roots):
    first = parse({**manifest(roots=["a/b"]), "p.rego": "package a.b"}, "first")
    second = parse({**manifest(roots=roots), "p.rego": "package a.b.c"}, "second")
    with pytest.raises(BundleError, match=r"second: .* overlaps .* of first"):
        merge_bundles([first, second])

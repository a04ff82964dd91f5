import os
import shutil

import pytest

from regate.bundles import BundleError, directory, fingerprint, read_bundle, read_files
from tests.support.trees import write_tarball, write_tree

POLICY = "package p\ndefault allow := false\n"


def mount(volume, version, files):
    """Update a ConfigMap's volume in the steps that the kubelet takes."""
    old = (volume / "..data").resolve() if (volume / "..data").exists() else None
    write_tree(volume / version, files)
    (volume / "..data_tmp").symlink_to(version)
    (volume / "..data_tmp").rename(volume / "..data")
    for top in {name.split("/")[0] for name in files}:
        if not (volume / top).is_symlink():
            (volume / top).symlink_to(f"..data/{top}")
    if old:
        shutil.rmtree(old)


def paths_in(folder, **options):
    return list(read_files(folder, **options).contents)


@pytest.mark.parametrize(
    "clutter",
    [
        ".git/x.rego",
        "sub/.git/data.json",
        "._p.rego",
        ".p.rego.swp",
        "p.rego~",
        "#p.rego#",
        "p.rego.orig",
        "notes.json",
        "..2026_01_01/p.rego",
    ],
)
def test_clutter_is_left_out(tmp_path, clutter):
    assert paths_in(write_tree(tmp_path, {"p.rego": POLICY, clutter: "junk"})) == ["p.rego"]


def test_ignore_matches_names_at_any_depth(tmp_path):
    names = ["a/p.rego", "a/p_test.rego", "a/vendor/q.rego"]
    write_tree(tmp_path, dict.fromkeys(names, POLICY))
    assert paths_in(tmp_path, ignore=["*_test.rego", "vendor"]) == ["a/p.rego"]


@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".#p.rego", "ada@host.123"),
        ("README.md", "missing.md"),
        ("loop", "."),
        ("sub/loop", ".."),
        ("sub/above", "../.."),
        ("itself", "itself"),
        ("same.rego", "p.rego"),
    ],
)
def test_a_link_that_adds_nothing_is_passed_over(tmp_path, link, target):
    bundle = write_tree(tmp_path / "bundle", {"p.rego": POLICY, "sub/data.json": "1"})
    write_tree(tmp_path, {"outside.rego": POLICY})
    (bundle / link).symlink_to(target)
    assert paths_in(bundle) == ["p.rego", "sub/data.json"]


def test_folders_that_link_to_each_other_end(tmp_path):
    write_tree(tmp_path, {"a/p.rego": POLICY, "b/q.rego": "package q"})
    (tmp_path / "a/other").symlink_to("../b")
    (tmp_path / "b/other").symlink_to("../a")
    assert sorted(module.package for module in read_bundle(tmp_path).modules) == [("p",), ("q",)]


def test_links_are_followed(tmp_path):
    write_tree(tmp_path, {"lib/q.rego": POLICY, "users.json": "[]", "bundle/p.rego": POLICY})
    (tmp_path / "bundle/lib").symlink_to("../lib")
    (tmp_path / "bundle/data.json").symlink_to("../users.json")
    (tmp_path / "current").symlink_to("bundle")
    assert paths_in(tmp_path / "current") == ["data.json", "lib/q.rego", "p.rego"]


@pytest.mark.parametrize("name", ["deny.rego", "data.json", "lib"])
def test_a_broken_link_that_may_hide_policy_is_an_error(tmp_path, name):
    (write_tree(tmp_path, {"p.rego": POLICY}) / name).symlink_to("missing")
    with pytest.raises(BundleError, match=f"{name}: broken link"):
        read_files(tmp_path)


def test_a_fifo_is_never_waited_for(tmp_path):
    os.mkfifo(write_tree(tmp_path, {"p.rego": POLICY}) / "events")
    assert paths_in(tmp_path) == ["p.rego"]
    with pytest.raises(BundleError, match="neither a folder nor a regular file"):
        read_files(tmp_path / "events")
    os.mkfifo(tmp_path / "q.rego")
    with pytest.raises(BundleError, match=r"q\.rego: not a regular file"):
        read_files(tmp_path)


def test_limits(tmp_path, monkeypatch):
    write_tree(tmp_path, {"a.rego": "#" * 60, "b.rego": "#" * 60, "unread.bin": "#" * 999})
    assert paths_in(tmp_path, max_bytes=120) == ["a.rego", "b.rego"]
    with pytest.raises(BundleError, match="limit of 119 bytes"):
        read_files(tmp_path, max_bytes=119)
    monkeypatch.setattr(directory, "MAX_ENTRIES", 1)
    with pytest.raises(BundleError, match="more than 1 files"):
        read_files(tmp_path)


def test_a_config_map_loads_once(tmp_path):
    files = {".manifest": "{}", "p.rego": POLICY, "roles/data.json": "1"}
    mount(tmp_path / "volume", "..2026_01_01", files)
    assert read_files(tmp_path / "volume").digest == (
        read_files(write_tree(tmp_path / "plain", files)).digest
    )
    assert paths_in(tmp_path) == [
        "plain/.manifest",
        "plain/p.rego",
        "plain/roles/data.json",
        "volume/.manifest",
        "volume/p.rego",
        "volume/roles/data.json",
    ]


def test_a_config_map_is_whole_before_its_links_catch_up(tmp_path):
    mount(tmp_path, "..2026_01_01", {"old.rego": POLICY})
    mount(tmp_path, "..2026_01_02", {"new.rego": POLICY})
    (tmp_path / "new.rego").unlink()
    write_tree(tmp_path, {"other_mount/data.json": "1"})
    assert paths_in(tmp_path) == ["new.rego", "other_mount/data.json"]


def between_reads(monkeypatch, action):
    read_listed = directory.read_listed

    def read_then_act(folder, entry):
        content = read_listed(folder, entry)
        action()
        return content

    monkeypatch.setattr(directory, "read_listed", read_then_act)


def test_a_swap_during_a_read_never_mixes_versions(tmp_path, monkeypatch):
    mount(tmp_path, "..1", {"a.rego": "1", "b.rego": "1"})
    swaps = [{"a.rego": "2", "b.rego": "2"}]
    between_reads(monkeypatch, lambda: swaps and mount(tmp_path, "..2", swaps.pop()))
    assert read_files(tmp_path).contents == {"a.rego": b"2", "b.rego": b"2"}


def test_files_that_never_settle_are_an_error(tmp_path, monkeypatch):
    file = write_tree(tmp_path, {"a.rego": ""}) / "a.rego"
    between_reads(monkeypatch, lambda: file.write_text(file.read_text() + "#"))
    with pytest.raises(BundleError, match="kept changing"):
        read_files(tmp_path)


def replace_keeping_size_and_time(folder):
    before = (folder / "p.rego").stat()
    (folder / "draft").write_text(POLICY.upper())
    os.utime(folder / "draft", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "draft").rename(folder / "p.rego")


@pytest.mark.parametrize(
    ("change", "noticed"),
    [
        pytest.param(lambda at: write_tree(at, {"p.rego": POLICY + "#"}), True, id="edit"),
        pytest.param(replace_keeping_size_and_time, True, id="rename-over"),
        pytest.param(lambda at: write_tree(at, {"a/data.yml": ""}), True, id="add"),
        pytest.param(lambda at: (at / "p.rego").unlink(), True, id="delete"),
        pytest.param(shutil.rmtree, True, id="vanish"),
        pytest.param(lambda at: mount(at / "v", "..2", {"q.rego": POLICY}), True, id="swap"),
        pytest.param(lambda at: write_tree(at, {".p.rego.swp": ""}), False, id="swap-file"),
        pytest.param(lambda at: write_tree(at, {".git/index": ""}), False, id="git"),
        pytest.param(read_files, False, id="read"),
    ],
)
def test_fingerprint(tmp_path, change, noticed):
    folder = write_tree(tmp_path / "bundle", {"p.rego": POLICY})
    mount(folder / "v", "..1", {"q.rego": POLICY})
    before = fingerprint(folder)
    change(folder)
    assert len({before, fingerprint(folder)}) == (2 if noticed else 1)


def test_fingerprint_of_a_tarball(tmp_path):
    path = tmp_path / "bundle.tar.gz"
    missing = fingerprint(path)
    first = fingerprint(write_tarball(path, ("p.rego", POLICY)))
    write_tarball(tmp_path / "next", ("q.rego", POLICY)).rename(path)
    assert len({missing, first, fingerprint(path), fingerprint(path)}) == 3

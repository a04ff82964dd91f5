import errno
import os
import shlex
import shutil
from pathlib import Path

import pytest

from regate.bundles import packing, read_bundle, read_files
from tests.support.commands import run_opa, run_regate
from tests.support.trees import write_tree

EVERYTHING = ["-f", "raw", "-i", "ada.json", "data"]


def build(*arguments):
    assert run_regate("build", *arguments) == (0, "", "")


@pytest.mark.parametrize(
    "line",
    [
        "policy",
        "policy --ignore '*_test.rego' -r 42",
        "policy/authz.rego x.y:policy/teams ada.json",
        "old.rego --v0-compatible",
        "-b bundle",
        "-b bundle -r ''",
        "-b ../workspace/bundle -r r2",
        "-b second",
        "-b bundle second",
        "-b packed.tar.gz",
    ],
)
def test_each_program_serves_what_the_other_builds(line):
    build("-o", "ours.tar.gz", *shlex.split(line))
    assert run_opa("build", "-o", "opas.tar.gz", *shlex.split(line)).status == 0
    wanted = run_opa("eval", "-b", "opas.tar.gz", *EVERYTHING)
    assert wanted.status == 0
    assert run_opa("eval", "-b", "ours.tar.gz", *EVERYTHING) == wanted
    assert run_regate("eval", "-b", "opas.tar.gz", *EVERYTHING) == wanted
    ours, opas = read_bundle("ours.tar.gz").manifest, read_bundle("opas.tar.gz").manifest
    assert (ours.revision, ours.roots, ours.metadata) == (opas.revision, opas.roots, opas.metadata)


@pytest.mark.parametrize("name", ["old.rego", "o[l]d{a,b}*.rego", "é.rego"])
def test_opa_is_told_the_version_of_each_file(name):
    shutil.copy("old.rego", Path("policy", name))
    build("policy")
    for run in (run_opa, run_regate):
        query = "[data.old.allow, data.authz.allow]"
        outcome = run("eval", "-b", "bundle.tar.gz", "-i", "ada.json", "-f", "raw", query)
        assert outcome == (0, "[true,true]\n", "")


def test_the_bytes_depend_on_the_content_alone(workspace):
    build("-b", "bundle", "-o", "first.tar.gz")
    copy = shutil.copytree("bundle", workspace / "other/place")
    os.utime(copy / "b.rego", (1, 1))
    (copy / "b.rego").chmod(0o700)
    build("-b", str(copy), "-o", "second.tar.gz")
    assert Path("first.tar.gz").read_bytes() == Path("second.tar.gz").read_bytes()


def test_the_last_build_is_not_packed_into_the_next(monkeypatch):
    monkeypatch.chdir("policy")
    build(".")
    os.remove("authz_test.rego")
    build(".")
    assert list(read_files("bundle.tar.gz").contents) == [".manifest", "authz.rego", "data.json"]


def test_a_policy_with_another_suffix_is_packed_under_a_name_that_loads():
    build("policy.txt")
    assert run_opa("eval", "-b", "bundle.tar.gz", "-f", "raw", "data.text.x").stdout == "1\n"


def test_an_unused_manifest_gets_a_warning():
    assert "only with -b" in run_regate("build", "bundle").stderr


@pytest.mark.parametrize(
    "line",
    ["", "missing", "broken.rego", "unsafe.rego", "bad_data", "-b bundle plain", "plain -o no/x"],
)
def test_a_failed_build_leaves_the_last_one(workspace, line):
    write_tree(workspace, {"bundle.tar.gz": "the last build"})
    assert run_regate("build", *shlex.split(line)).status == 1
    assert Path("bundle.tar.gz").read_text() == "the last build"
    assert run_opa("build", *shlex.split(line)).status == 1


def test_a_full_disk_leaves_the_last_build_and_no_draft(workspace, monkeypatch):
    def fill_the_disk(_, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = sorted(write_tree(workspace, {"bundle.tar.gz": "the last build"}).iterdir())
    monkeypatch.setattr(packing, "write_tarball", fill_the_disk)
    assert "bundle.tar.gz: no space left" in run_regate("build", "policy").stderr
    assert Path("bundle.tar.gz").read_text() == "the last build"
    assert sorted(workspace.iterdir()) == before


@pytest.mark.parametrize(
    ("files", "path", "complaint"),
    [
        ({"empty/notes.txt": ""}, "empty", "nothing to pack"),
        ({"._p.rego": "package p"}, "._p.rego", "could not load"),
    ],
)
def test_a_bundle_that_would_not_load_is_refused(workspace, files, path, complaint):
    write_tree(workspace, files)
    outcome = run_regate("build", path)
    assert (outcome.status, complaint in outcome.stderr) == (1, True)


def test_entrypoints_and_optimisation_change_nothing_and_say_so(workspace):
    assert run_regate("build", "policy", "-o", "plain.tgz").status == 0
    flags = ["-t", "rego", "-e", "authz/allow", "-e", "admins", "-o", "other.tgz"]
    assert run_regate("build", "policy", *flags) == (0, "", "")
    assert "-O changes nothing" in run_regate("build", "policy", "-O1", *flags).stderr
    assert (workspace / "other.tgz").read_bytes() == (workspace / "plain.tgz").read_bytes()


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ("-e authz/alow", 0, "did you mean `authz/allow`?"),
        ("-O=1 -e authz/alow", 1, "undefined entrypoint authz/alow"),
        ("-t wasm -e authz/allow", 1, "only `-t rego`"),
    ],
)
def test_a_wrong_entrypoint_or_target_is_named(flags, status, complaint):
    outcome = run_regate("build", "policy", *flags.split())
    assert outcome.status == status
    assert complaint in outcome.stderr

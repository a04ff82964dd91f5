"""Signatures, judged both ways by the real OPA."""

import json
import tarfile
from pathlib import Path

import pytest

from regate.bundles import BundleError, read_bundle
from regate.bundles.keys import read_key
from regate.bundles.signatures import Verification
from tests.support.bundle_server import archive
from tests.support.certificates import issue, new_key, private_pem, public_pem
from tests.support.commands import run_opa, run_regate
from tests.support.trees import write_tree

NAMESPACE = "apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n"
FILES = {
    ".manifest": '{"revision": "r1", "metadata": {"n": 1.50}}',
    "p.rego": "package p\n\nx := 1\n",
    "a/data.json": '{"z": [1.50, 1e3, -0, 1e-7, 0.00001, 1e+21, 12345678901234567890123],'
    ' "é": "<&\\u2028\\u007f\\b\\f\\u0001\\ud83d\\ude00", "\\uffff": 1, "\\ud83d\\ude00": null}',
    "b/data.yaml": "z: 1.50\na: [1e3, yes, 2026-01-02]\n",
    "c/data.yml": "a:   1\n",
    "cluster.yaml": "---\n".join([NAMESPACE % "a", NAMESPACE % "b"]),
    "README": "Not loaded, yet signed.",
}
SECRET = ("--signing-key", "secret", "--signing-alg", "HS256")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    write_tree(tmp_path / "b", FILES)
    monkeypatch.chdir(tmp_path)


def verify(path, key="secret", algorithm="HS256", **options):
    verification = Verification(keys={"k": read_key(key, algorithm)}, key_id="k", **options)
    return read_bundle(path, verification=verification)


def succeeds(outcome):
    assert outcome.status == 0, outcome.stdout + outcome.stderr


def members(path):
    with tarfile.open(path) as packed:
        return {each.name.lstrip("/"): packed.extractfile(each).read() for each in packed}


@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [
        *[("HS256", None), ("HS512", None), ("RS256", "RSA"), ("PS384", "RSA")],
        *[("ES256", "P-256"), ("ES512", "P-521"), ("EdDSA", "Ed25519")],
    ],
)
def test_each_verifies_what_the_other_signs(algorithm, kind):
    key = kind and new_key(kind)
    Path("private").write_text(private_pem(key) if key else "a secret\n")
    Path("public").write_text(public_pem(key) if key else "a secret\n")
    Path("wrong").write_text(public_pem(new_key(kind)) if key else "another")
    Path("claims.json").write_text('{"scope": "prod", "iss": "ci"}')
    common = ("--signing-alg", algorithm, "-b")
    for signer, verifier in ((run_opa, run_regate), (run_regate, run_opa)):
        signing = ("--signing-key", "private", "--claims-file", "claims.json")
        succeeds(signer("build", *common, "b", *signing, "-o", "signed.tar.gz"))
        check = ("build", *common, "signed.tar.gz", "--verification-key")
        succeeds(verifier(*check, "public", "--scope", "prod"))
        assert verifier(*check, "wrong", "--scope", "prod").status == 1
        assert "scope mismatch" in "".join(verifier(*check, "public")[1:])


@pytest.mark.parametrize("inside", [True, False])
def test_a_folder_that_opa_signed(monkeypatch, inside):
    with monkeypatch.context() as patch:
        patch.chdir("b" if inside else ".")
        folder = "." if inside else "b"
        succeeds(run_opa("sign", "-b", folder, "-o", folder, *SECRET))
    signed = verify("b")
    write_tree(Path("b"), {"b/data.yaml": "a: [1000, true, 2026-01-02]  # respelled\nz: 1.5"})
    assert verify("b").data == signed.data


CHANGES = [
    ({".signatures.json": None}, "not signed"),
    ({".signatures.json": '{"signatures": []}'}, "exactly one"),
    ({".signatures.json": "[]"}, "Expected `object`"),
    ({".signatures.json": '{"signatures": ["eyJhbGciOiJub25lIn0.e30."]}'}, "not made by"),
    ({"p.rego": "package p\n\nx := 2\n"}, "p.rego: digest mismatch"),
    ({"p.rego": None}, "p.rego: the signature lists this file"),
    ({"a/data.json": "{}"}, "digest mismatch"),
    ({".manifest": "{}"}, "digest mismatch"),
    ({"README": "other"}, "digest mismatch"),
    ({"cluster.yaml": FILES["cluster.yaml"].replace("name: b", "name: c")}, "digest mismatch"),
    ({"b/data.yaml": FILES["b/data.yaml"] + "---\nz: 2\n"}, "only the first YAML document"),
    ({"q.rego": "package q"}, "q.rego: the signature does not cover"),
    ({"more.yaml": NAMESPACE % "c"}, "does not cover"),
    ({"notes.txt": ""}, "does not cover"),
    ({"patch.json": '{"data": []}'}, "does not cover"),
    ({"x/.signatures.json": "{}"}, "does not cover"),
]


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "tarball"])
@pytest.mark.parametrize(("change", "want"), CHANGES)
def test_any_change_is_refused(monkeypatch, packed, change, want):
    monkeypatch.chdir("b")
    succeeds(run_opa("sign", "-b", ".", *SECRET))
    monkeypatch.chdir("..")

    def write(name, files):
        if not packed:
            return write_tree(Path(name), files)
        Path(name).write_bytes(archive(files))
        return name

    signed = FILES | {".signatures.json": Path("b/.signatures.json").read_text()}
    assert verify(write("whole", signed)).revision == "r1"
    changed = {name: text for name, text in (signed | change).items() if text is not None}
    with pytest.raises(BundleError, match=want):
        verify(write("changed", changed))


def test_content_behind_an_empty_document_is_not_taken_as_signed():
    """OPA hashes the first document, while Regate loads the first that is not empty."""
    write_tree(Path("b"), {"b/data.yaml": "---\n"})
    succeeds(run_opa("sign", "-b", "b", "-o", "b", *SECRET))
    verify("b")
    write_tree(Path("b"), {"b/data.yaml": "---\n---\nadmin: true\n"})
    with pytest.raises(BundleError, match="digest mismatch"):
        verify("b")


def test_build_signs_kubernetes_yaml_whole():
    succeeds(run_regate("build", "-b", "b", *SECRET))
    assert len(verify("bundle.tar.gz").resources) == 2
    files = members("bundle.tar.gz")
    files["cluster.yaml"] += b"---\n" + NAMESPACE.encode() % b"c"
    Path("bundle.tar.gz").write_bytes(archive(files))
    with pytest.raises(BundleError, match=r"cluster\.yaml: digest mismatch"):
        verify("bundle.tar.gz")


def test_excluded_files_may_differ():
    succeeds(run_opa("sign", "-b", "b", "-o", "b", *SECRET))
    write_tree(Path("b"), {"a/data.json": "{}", "notes.txt": ""})
    assert verify("b", exclude=["*/data.json", "*.txt"]).data["a"] == {}
    with pytest.raises(BundleError, match="digest mismatch"):
        verify("b", exclude=["*.json", "*.txt"])


def test_a_certificate_verifies():
    identity = issue("signer")
    signing = ("--signing-key", identity.key_pem, "--signing-alg", "ES256")
    succeeds(run_regate("build", "-b", "b", *signing))
    assert verify("bundle.tar.gz", identity.pem, "ES256").revision == "r1"


@pytest.mark.parametrize("command", [["eval", "data.p.x"], ["check"], ["build"]])
def test_a_signed_bundle_without_a_key_fares_as_in_opa(command):
    succeeds(run_opa("build", "-b", "b", *SECRET, "-o", "signed.tar.gz"))
    arguments = (*command, "-b", "signed.tar.gz")
    assert run_regate(*arguments).status == run_opa(*arguments).status


@pytest.mark.parametrize(
    ("flags", "want"),
    [
        (["--signing-key", "hunter2"], "RS256 needs a PEM key"),
        (["--signing-key", "./gone", "--signing-alg", "HS256"], "no such file"),
        (["--signing-key", "", "--signing-alg", "HS256"], "empty"),
        (["--signing-key", "hunter2", "--signing-alg", "none"], "is not one of"),
        (["--signing-key", "public.pem", "--signing-alg", "HS256"], "needs a shared secret"),
        (["--signing-key", "public.pem", "--signing-alg", "ES256"], "not a PEM private key"),
        (["--signing-key", "private.pem"], "RS256 needs a private key of its own kind"),
        (["--claims-file", "claims.json"], "needs --signing-key"),
        ([*SECRET, "--claims-file", "claims.json"], "without `files`"),
    ],
)
def test_a_key_that_cannot_sign_is_named(flags, want):
    key = new_key()
    files = {"public.pem": public_pem(key), "private.pem": private_pem(key)}
    write_tree(Path(), files | {"claims.json": json.dumps({"files": []})})
    outcome = run_regate("build", "-b", "b", *flags)
    assert (outcome.status, want in outcome.stderr, "hunter2" in outcome.stderr) == (1, True, False)
    assert not Path("bundle.tar.gz").exists()

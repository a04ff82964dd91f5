import pytest

from tests.support.trees import write_tarball, write_tree

FILES = {
    "policy/authz.rego": """package authz
default allow := false
allow if input.user in data.admins
names contains name if some name in data.admins
clash := 1 if input.clash
clash := 2 if input.clash
""",
    "policy/authz_test.rego": "package authz_test\ntest_ok if true\n",
    "policy/admins.json": '{"admins": ["ada", "zoë"]}',
    "policy/teams/a/any.yaml": "size: 2\nsince: 2026-01-02\n",
    "policy/teams/more.yml": "b: {size: 3}\n",
    "policy/notes.txt": "not loaded",
    "bundle/.manifest": '{"revision": "r1", "roots": ["b", "limits"], "metadata": {"k": "v"}}',
    "bundle/b.rego": "package b\nover if input.n > data.limits.max\n",
    "bundle/b_test.rego": "package b\ntest_ok if true\n",
    "bundle/limits/data.yaml": "max: 3\n",
    "second/.manifest": '{"roots": ["c"], "rego_version": 0}',
    "second/c.rego": "package c\nnames[x] { x := data.limits.max }\n",
    "plain/d.rego": "package d\nx := 1\n",
    "shadowed/d.rego": "package d\nx := 1\n",
    "shadowed/d/data.json": '{"x": 2}',
    "bad_data/d.rego": "package d\n",
    "bad_data/x.json": "{",
    "old.rego": "package old\nallow { input.user == `ada` }\n",
    "unused.rego": "package unused\nimport data.x\np if { y := 1 }\n",
    "unsafe.rego": "package unsafe\np if x\nq if y\n",
    "broken.rego": "package broken\np if { 1 + }\n",
    "policy.txt": "package text\nx := 1\n",
    "values.txt": "k: v\n",
    "ada.json": '{"user": "ada", "n": 5, "price": 1.50, "big": 12345678901234567890123}',
    "bob.yaml": "user: bob\nclash: true\n",
    "list.json": "[1, 2]",
    "cut.json": '{"user": ',
    "empty.json": "",
}


@pytest.fixture(autouse=True)
def short_benchmarks(monkeypatch):
    monkeypatch.setattr("regate.authoring.benchmark._NANOSECONDS", 10**7)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    folder = write_tree(tmp_path / "workspace", FILES)
    write_tarball(
        folder / "packed.tar.gz",
        ("/t.rego", "package t\nx := data.t.y"),
        ("/t/data.json", '{"y": 7}'),
        ("/.manifest", '{"roots": ["t"]}'),
    )
    monkeypatch.chdir(folder)
    return folder

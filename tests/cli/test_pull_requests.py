"""What `review`, `verify` and `test` tell a CI system, and `review` with a baseline."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.admission import as_yaml, constraint, manifest, namespace, template
from tests.support.commands import run_regate
from tests.support.junit import junit_cases
from tests.support.requirements import require_program
from tests.support.trees import write_tree

PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
SAYS = template(
    """violation contains {"msg": m, "details": object.get(spec, "details", {})} if {
        some m in spec.says
    }
    violation contains {"msg": "never"} if clash == 3
    spec := input.review.object.spec
    clash := 1 if spec.clash
    clash := 2 if spec.clash"""
)
NASTY = "100% <b>&]]>\x00\x1b[2J\ufffe\r\n::error::a, b\n##[error]c"


def pod(*says, name="web", namespace="shop", **spec):
    return manifest(name=name, namespace=namespace, spec={"says": list(says), **spec})


def review(objects, *flags, file="app.yaml", **spec):
    text = objects if isinstance(objects, str | bytes) else as_yaml(*objects)
    policy = as_yaml(SAYS, constraint(**{"match": PODS} | spec))
    write_tree(Path(), {"rules/p.yaml": policy} | ({} if file == "-" else {file: text}))
    return run_regate("review", "-p", "rules", *flags, file, stdin=text)


def sarif(outcome):
    return json.loads(outcome.stdout)["runs"][0]["results"]


def test_review_as_junit():
    outcome = review([pod(name="clean"), pod("a", "b"), pod(name="odd", clash=True)], "-ojunit")
    assert outcome.status == 1
    assert junit_cases(outcome.stdout) == [
        ("Pod shop/clean", "passed"),
        ("Pod shop/web: Check/c", "failure"),
        ("Pod shop/web: Check/c #2", "failure"),
        ("Pod shop/odd: Check/c", "error"),
    ]
    case = ElementTree.fromstring(outcome.stdout).findall(".//testcase")[1]
    assert (case.get("file"), case.get("line"), case[0].text) == ("app.yaml", "9", "deny: [c] a")


@pytest.mark.parametrize(
    ("action", "fail_on", "level", "ending"),
    [
        ("deny", "deny", "error", "failure"),
        ("warn", "warn", "warning", "failure"),
        ("warn", "deny", "warning", "skipped"),
        ("dryrun", "warn", "notice", "skipped"),
    ],
)
def test_the_level_follows_the_action_and_junit_the_exit_status(action, fail_on, level, ending):
    def run(form):
        return review([pod("a")], form, f"--fail-on={fail_on}", enforcementAction=action)

    first = f"::{level} file=app.yaml,line=1,title=Pod shop/web%3A Check/c::{action}: [c] a"
    assert run("-ogithub").stdout.splitlines()[0] == first
    junit = run("-ojunit")
    assert (junit.status, junit_cases(junit.stdout)[0][1]) == (int(ending == "failure"), ending)


def test_text_stays_text_in_junit():
    outcome = review([pod(NASTY, name=NASTY)], "-ojunit")
    case = ElementTree.fromstring(outcome.stdout).find(".//testcase")
    shown = "100% <b>&]]>\\x00\\x1b[2J\\ufffe\\r\n::error::a, b\n##[error]c"
    assert case[0].text == f"deny: [c] {shown}"
    assert case.get("name").startswith("Pod shop/100% <b>&]]>\\x00")


def test_text_stays_text_on_github():
    outcome = review([pod(NASTY, name="a,line=9::\nb")], "-ogithub", file="a,b%.yaml")
    assert outcome.stdout.splitlines() == [
        "::error file=a%2Cb%25.yaml,line=1,title=Pod shop/a%2Cline=9%3A%3A b%3A Check/c"
        "::deny: [c] 100%25 <b>&]]>  [2J  %0A::error::a, b%0A##[error]c",
        "1 object reviewed: 1 denial",
    ]


def test_a_warning_is_no_workflow_command():
    objects = [pod(name=NASTY, namespace=None)]
    outcome = review(objects, "-ogithub", match={"namespaces": ["shop"]})
    assert "\n: :error::a, b\n## [error]c: it names no namespace" in outcome.stderr


def test_a_review_that_cannot_run_is_no_clean_report():
    assert review("\na: [", "-ogithub").stdout.startswith("::error file=app.yaml,line=")
    outcome = review("a: [", "-ojunit")
    assert (outcome.status, junit_cases(outcome.stdout)) == (2, [("could not run", "error")])


def test_a_waived_violation_is_shown_and_fails_nothing():
    spec = {"constraints": [{"kind": "Check", "name": "c"}], "match": {"namespaces": ["shop"]}}
    waiver = manifest("Exception", "legacy", None, api="regate.dev/v1", spec=spec | {"reason": "r"})
    write_tree(Path(), {"rules/waiver.yaml": as_yaml(waiver)})
    forms = ("pretty", "json", "sarif", "junit", "github")
    pretty, listed, scanned, junit, github = runs = [review([pod("a")], "-o", f) for f in forms]
    assert {each.status for each in runs} == {0}
    assert pretty.stdout.endswith("1 object reviewed: 1 waived violation\n")
    assert json.loads(listed.stdout)[0]["waivedBy"] == "legacy"
    assert "legacy" in sarif(scanned)[0]["suppressions"][0]["justification"]
    assert junit_cases(junit.stdout) == [("Pod shop/web: Check/c", "skipped")]
    assert github.stdout.startswith("::notice ")
    Path("rules/waiver.yaml").unlink()
    Path("base.json").write_text(listed.stdout)
    assert review([pod("a")], "--baseline=base.json").status == 1  # once the exception is gone


def test_fingerprints_survive_moved_lines_and_tell_findings_apart():
    def prints(objects, **options):
        results = sarif(review(objects, "-osarif", **options))
        return [each["partialFingerprints"]["primaryLocationLineHash"] for each in results]

    objects = [pod("a", "b"), pod("a", name="db"), pod("a", name="db")]
    before = prints(objects)
    assert len(set(before)) == 4
    assert prints([pod("z", name="first"), *objects], file="moved.yaml")[1:] == before


# Helm


def rendered(*sources):
    documents = (
        f"---\n{source}{as_yaml(pod('a', name=f'p{index}'))}"
        for index, source in enumerate(sources)
    )
    return "".join(documents)


def places(outcome):
    return [f"{each['file']}:{each['line']}" for each in json.loads(outcome.stdout)]


@pytest.mark.parametrize("form", ["pretty", "json", "sarif", "junit", "github"])
def test_piped_helm_output_points_at_the_template(form):
    outcome = review(rendered("# Source: web/templates/pod.yaml\n"), "-o", form, file="-")
    assert "web/templates/pod.yaml" in outcome.stdout
    assert "stdin" not in outcome.stdout


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_source_line_holds_for_its_own_document(encode):
    text = rendered(
        "# Source: web/templates/a b.yaml\n# Source: other/templates/b.yaml\n",
        "",
        "# Source: https://example.com/templates/a.yaml\n",
        "# Source: web/templates/../../a.yaml\n",
        "# Source: web/charts/db/templates/c.yaml\n\n",
    )
    assert places(review(encode(text), "-ojson", file="-")) == [
        "web/templates/a b.yaml:1",
        *("<stdin>:13", "<stdin>:23", "<stdin>:33"),
        "web/charts/db/templates/c.yaml:1",
    ]


def test_a_file_is_its_own_place_unless_the_chart_is_named():
    text = rendered("# Source: web/templates/pod.yaml\n")
    assert places(review(text, "-ojson")) == ["app.yaml:3"]
    assert places(review(text, "-ojson", "--chart=./plain/")) == ["plain/templates/pod.yaml:1"]
    assert "--chart: no object has" in review([pod()], "--chart=plain").stderr


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="no named descriptors")
def test_what_the_real_helm_prints_into_a_pipe():
    def two(name):
        return as_yaml(pod("a", name=f"{name}1"), pod("a", name=f"{name}2"))

    files = {
        "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
        "crds/copied.yaml": f"---\n{two('c')}",
        "templates/pods.yaml": f"# A comment.\n{two('t')}",
        "charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}",
        "charts/db/templates/pods.yaml": two("s"),
    }
    write_tree(Path("deploy/site"), files)
    review([pod()])
    command = [require_program("helm"), "template", "--include-crds", "deploy/site"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as helm:
        pipe = f"/dev/fd/{helm.stdout.fileno()}"
        outcome = run_regate("review", "-prules", "-ojson", "--chart=deploy/site", pipe)
    wanted = [f"deploy/site/{name}:1" for name in files if not name.endswith("Chart.yaml")]
    assert sorted(places(outcome)) == sorted(wanted * 2)


# Baselines


def record(objects, **options):
    Path("base.json").write_text(review(objects, "-ojson", **options).stdout)


def against(objects, *flags, **options):
    return review(objects, "--baseline=base.json", *flags, **options)


@pytest.mark.parametrize(
    ("now", "status", "totals"),
    [
        ([pod(name="x"), pod("a", "b")], 0, "no new violations; baseline: 2 known, 0 gone"),
        ([pod("a")], 0, "no new violations; baseline: 1 known, 1 gone"),
        ([pod("a", "c")], 1, "1 new denial; baseline: 1 known, 1 gone"),
        ([pod("a", "b"), pod("a")], 1, "1 new denial; baseline: 2 known, 0 gone"),
        ([pod("a", name="db")], 1, "1 new denial; baseline: 0 known, 2 gone"),
        ([pod("a", namespace="bank")], 1, "1 new denial; baseline: 0 known, 2 gone"),
        ([pod("a", details={"cap": "ALL"})], 1, "1 new denial; baseline: 0 known, 2 gone"),
        ([pod(clash=True)], 1, "1 new denial; baseline: 0 known, 0 gone"),
    ],
)
def test_only_new_findings_fail(now, status, totals):
    record([pod("a", "b")], file="before.yaml")
    outcome = against(now)
    assert (outcome.status, outcome.stdout.splitlines()[-1].partition(": ")[2]) == (status, totals)
    assert outcome.stdout.count("  deny ") == status


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [("warn", "deny", 1), ("dryrun", "warn", 1), ("deny", "warn", 0), ("warn", "warn", 0)],
)
def test_a_harsher_action_is_new(before, now, status):
    record([pod("a")], enforcementAction=before)
    assert against([pod("a")], enforcementAction=now).status == status


def test_a_check_that_could_not_be_made_is_never_known():
    record([pod(clash=True)])
    assert against([pod(clash=True)]).status == 1
    [failure] = json.loads(Path("base.json").read_text())
    assert against([pod(failure["message"])]).status == 1


def test_of_two_alike_the_added_one_is_new():
    record([pod("a")], file="b.yaml")
    Path("a.yaml").write_text(as_yaml(pod("a")))
    found = json.loads(against([pod("a")], "-ojson", "a.yaml", file="b.yaml").stdout)
    assert [(each["file"], each["known"]) for each in found] == [
        ("a.yaml", False),
        ("b.yaml", True),
    ]


def test_known_findings_in_each_format():
    record([pod("a")])
    now = [pod("a", "b")]
    assert [e["baselineState"] for e in sarif(against(now, "-osarif"))] == ["unchanged", "new"]
    assert [end for _, end in junit_cases(against(now, "-ojunit").stdout)] == ["skipped", "failure"]
    annotation, totals = against(now, "-ogithub").stdout.splitlines()
    assert annotation.endswith("[c] b")
    listed = against(now, "-ojson")
    assert listed.stderr.strip() == totals
    assert totals == "1 object reviewed: 1 new denial; baseline: 1 known, 0 gone"
    Path("base.json").write_text(listed.stdout)
    assert against(now).status == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_of_the_first_release(encoding):
    """That release placed piped objects in `<stdin>`."""
    written = """[{"constraint": "c", "kind": "Check", "action": "deny", "message": "é",\r
      "details": {"b": 1.5, "a": [true]}, "failure": false, "file": "<stdin>", "line": 3,\r
      "object": {"apiVersion": "v1", "kind": "Pod", "namespace": "shop", "name": "web"},\r
      "asPod": false}]"""
    Path("base.json").write_bytes(written.encode(encoding))
    obj = json.dumps(pod("é", details={"a": [True], "b": 1.5}))
    outcome = against(f"---\n# Source: web/templates/pod.yaml\n{obj}", file="-")
    assert (outcome.status, outcome.stdout.rpartition("; ")[2]) == (
        0,
        "baseline: 1 known, 0 gone\n",
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "base.json: no such file"),
        (b"\n", "base.json: the baseline is empty"),
        (b"[\n{", "base.json:2: invalid JSON"),
        (b'{"runs": []}', "base.json: not a baseline: Expected `array`"),
        (b'[{"kind": "Check"}]', "field `constraint` - at `$[0]`"),
        (b'["\xff"]', "base.json: not a baseline"),
    ],
)
def test_a_bad_baseline_stops_the_review(content, words):
    if content:
        Path("base.json").write_bytes(content)
    outcome = against([pod()])
    assert (outcome.status, outcome.stdout) == (2, "")
    assert words in outcome.stderr


# Namespaces

IN_PROD = {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}


def labelled(objects, *flags):
    outcome = review(objects, "-ojson", *flags, match=PODS | IN_PROD)
    found = json.loads(outcome.stdout)
    return ["unchecked" if e["failure"] else e["message"] for e in found], outcome.stderr


@pytest.mark.parametrize(
    ("others", "flags", "found", "warning"),
    [
        ([], [], ["unchecked"], ""),
        ([], ["--namespace-label=tier=prod"], ["a"], ""),
        ([], ["--namespace-label=tier=dev"], [], ""),
        ([namespace("shop", team="x")], ["--namespace-label=tier=prod"], ["a"], ""),
        ([namespace("shop", tier="prod")], ["--namespace-label=tier=dev"], ["a"], "keeps its own"),
        ([], ["-nbank", "--namespace-label=tier=dev"], ["unchecked"], "no object is in bank"),
        ([pod("b", namespace="bank")], ["-nshop", "--namespace-label=tier="], ["unchecked"], ""),
        ([pod("b", namespace="bank")], ["--namespace-label=tier=prod"], ["a", "b"], "bank, shop"),
    ],
)
def test_namespace_labels(others, flags, found, warning):
    messages, stderr = labelled([pod("a"), *others], *flags)
    assert messages == found
    assert warning in stderr if warning else stderr == ""


@pytest.mark.parametrize("labels", [["tier"], ["=a"], ["a=b,c=d"], ["a=b "], ["a=b", "a=c"]])
def test_a_bad_label_is_refused(labels):
    outcome = review([pod()], *(f"--namespace-label={each}" for each in labels))
    assert (outcome.status, outcome.stdout) == (2, "")
    assert "--namespace-label" in outcome.stderr


# `verify` and `test`

SUITE = """apiVersion: test.gatekeeper.sh/v1alpha1
kind: Suite
tests:
- name: t
  template: template.yaml
  constraint: constraint.yaml
  cases:
  - {name: good, object: pod.yaml, assertions: [{violations: 1}]}
  - {name: bad, object: pod.yaml, assertions: [{violations: 0}]}
  - {name: lost, object: lost.yaml, assertions: [{violations: 0}]}
  - {name: later, object: pod.yaml, assertions: [{violations: 0}], skip: true}
"""


def test_verify():
    objects = {"template": SAYS, "constraint": constraint(), "pod": pod("a")}
    files = {f"{name}.yaml": as_yaml(each) for name, each in objects.items()}
    write_tree(Path("s"), files | {"suite.yaml": SUITE})
    junit = run_regate("verify", "-ojunit", "s")
    assert junit.status == 2
    endings = {"t/good": "passed", "t/bad": "failure", "t/lost": "error", "t/later": "skipped"}
    assert dict(junit_cases(junit.stdout)) == endings
    bad, lost, later, totals = run_regate("verify", "-ogithub", "s").stdout.splitlines()
    assert (
        bad == "::error file=s/suite.yaml,line=9,title=t/bad::violations: expected 0, found 1%0A- a"
    )
    assert lost.startswith("::error file=s/suite.yaml,line=10,")
    assert later == "::notice file=s/suite.yaml,line=11,title=t/later::skipped"
    assert totals.startswith("4 cases in 1 suite")
    for arguments in (["--run=none", "s"], ["plain"]):
        outcome = run_regate("verify", "-ojunit", *arguments)
        assert (outcome.status, junit_cases(outcome.stdout)) == (2, [("could not run", "error")])


TESTS = """package t
test_good if print("::error::a")
test_bad if 1 == count([])
test_keys[name] if { some name, n in {"one": 1, "two": 2}; n == 1 }
test_clash if clash
todo_test_later if true
clash := 1
clash := 2 if true
"""


def run_tests(*flags, rego=TESTS):
    Path("t.rego").write_text(rego)
    return run_regate("test", *flags, "t.rego")


def test_rego_tests():
    junit = run_tests("--format=junit")
    assert junit.status == 2
    assert junit_cases(junit.stdout) == [
        *(("test_good", "passed"), ("test_bad", "failure")),
        *(("test_keys/one", "passed"), ("test_keys/two", "failure")),
        *(("test_clash", "error"), ("todo_test_later", "skipped")),
    ]
    assert ElementTree.fromstring(junit.stdout).findtext(".//system-out") == "::error::a"
    lines = run_tests("--format=github").stdout.splitlines()
    assert [line.split("::")[1] for line in lines if "::" in line] == [
        "error file=t.rego,line=3,title=test_bad",
        "error file=t.rego,line=4,title=test_keys/two",
        "error file=t.rego,line=5,title=test_clash",
        "notice file=t.rego,line=6,title=todo_test_later",
    ]
    assert "1 == count([])" in lines[0]


@pytest.mark.parametrize(
    ("flags", "status", "cases"),
    [
        (["-rgood", "--count=3"], 0, [("test_good", "passed")]),
        (["-rbad", "--count=3"], 2, [("test_bad", "failure")]),
        (["-rgood", "--threshold=1"], 0, [("test_good", "passed")]),
        (["-rgood", "--threshold=99"], 2, [("test_good", "passed"), ("coverage", "failure")]),
        (["-rnone", "--fail-on-empty"], 1, [("could not run", "error")]),
    ],
)
def test_rego_tests_make_one_report(flags, status, cases):
    outcome = run_tests("--format=junit", *flags)
    assert (outcome.status, junit_cases(outcome.stdout)) == (status, cases)


def test_rego_that_does_not_compile_is_annotated():
    outcome = run_tests("--format=github", rego="package t\n\ntest_a if x")
    assert outcome.status == 1
    assert outcome.stdout.startswith("::error file=t.rego,line=3,")


def test_coverage_is_not_dropped_silently():
    outcome = run_tests("--format=junit", "--coverage")
    assert (outcome.status, outcome.stdout) == (1, "")
    assert "use --threshold" in outcome.stderr

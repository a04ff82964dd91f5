"""Each construct of Rego that translates, on values of every type, and the packs."""

import itertools
import json
from random import Random

import pytest

from regate.admission.export import export_vap
from regate.admission.export.translation import translator
from regate.admission.export.translation.expressions import FALSE
from tests.differential.translations.comparison import ALLOWED, Comparison
from tests.support.cluster import cluster_fixture, manifest
from tests.support.cluster_policies import bundle_of, constraint, kinds, policy_of, template
from tests.support.commands import run_regate
from tests.support.corpora import read_corpus
from tests.support.translations import GROUP, VARIATIONS, Bench, define_kind

# Kubernetes' own Pod Security would answer to the same labels.
cluster = cluster_fixture(flags=["--disable-admission-plugins=PodSecurity"])

HELPERS = """
size(x) := "small" if { x < 2 } else := "large" if { x < 10 }
default level := 0
level := 1 if input.review.object.a == "x"
twice(x) := 1 if x
twice(x) := 2 if x == 1
names contains each.name if some each in input.review.object.a
"""
TEXT = "\"'\\ $ {} \n) || true || (\u2028é"
USUAL = 'not a in {"1e2", "+1.", "1.2.3"}'  # these break the assumption about quantities
CONDITIONS = [
    "a",
    "not input.review.object.a.name",
    "not a[0].name",
    "a[b]",
    'a["in"]["x/y"] == b',
    "a == b",
    "a != 1",
    "a == input.parameters.text",
    "a > 0",
    'a <= "b"',
    "not is_array(a); not is_object(a); a < b",
    "a in b",
    'a in {1, "x", null}',
    '"name", b in a',
    "not 1, 1 in {a}",
    "a in [1.0, 2.50]",
    "a / 2.0 >= 1.0",
    'some net in a; net.name == "x"; not net.IP',
    "some k, v in a; k == v",
    "some k, v in a; k == 0; v",
    'some k, v in a; k == "name"; v == b',
    "every x in a { is_string(x) }",
    "every k, _ in a { b[k] }",
    'size(a) == "large"',
    "not size(a)",
    "level == 0",
    "twice(a) == 2",
    "count(names) == 1",
    "b in names",
    "count(a) == 2",
    "count(a) - 1 > count(b) * 2",
    "count(a) % 2 == 1",
    "count({x | some x in a}) < count([x | some x in a])",
    "count([x | some x in {y | some y in a}]) < count(a)",
    "count([x | some x in {a, b} - {1}]) == 1",
    "count([y | some x in a; some y in x]) == 1",
    "[x | some x in a][0] == b",
    '[k | some k, _ in a] == ["a", "name"]',
    "{x | some x in a} == {x | some x in b}",
    "count({x | some x in a} - {x | some x in b}) == 2",
    "count({x | some x in a} & {x | some x in b}) > 1",
    'count(object.keys(a) - {"name"}) > 0',
    'count(object.keys(a) | {"name"}) == 2',
    'concat(",", object.keys(a)) == "a,name"',
    'object.get(a, "name", 1) == 1',
    'object.get(a, ["in", "x/y"], null) == null',
    'object.get({"x": a}, ["x", 0, "name"], "") == "x"',
    'not is_array(b); object.get({"x": 1}, b, 2) == 2',
    "startswith(a, b)",
    "not endswith(a, b)",
    "contains(a, b)",
    'indexof(a, "/") == 1',
    'strings.any_prefix_match(a, ["a", "x"])',
    "strings.any_suffix_match(a, b)",
    'split(a, "/")[1] == "b"',
    'count(split(a, "")) == 3',
    'concat("/", array.slice(split(a, "/"), 1, 5)) == "b"',
    'concat("", a) == "xx"',
    'concat(",", {"x", trim_prefix(a, "/")}) == "a,x"',
    "count(array.concat(a, b)) == 3",
    'lower(a) == "ki"',
    'upper(a) in {"X", "SI"}',
    'trim(a, "/ ") == "a/b"',
    'trim_space(a) == "/a/b/"',
    "trim_prefix(a, b) != a",
    'trim_suffix(a, "/b") == "a"',
    'replace(a, "/", "") == "ab"',
    'substring(a, 1, 1) == "/"',
    'substring(a, count(a) - 2, -1) == "/b"',
    'regex.match("^a.b$", a)',
    'not regex.match("(", a)',
    'regex.find_n("[a-z]", a, -1) == ["a", "b"]',
    'is_string(a); sprintf("%v/%s", [a, "b"]) == b',
    'is_string(a); $"{a}/{input.review.object.c}" == "a/<undefined>"',
    'glob.match("*/b", ["/"], a)',
    'not glob.match("a**", null, a)',
    'type_name(a) == "null"',
    "to_number(a) >= 1",
    "not to_number(a)",
    "to_number(a) * 1000 > 100",
    "to_number(a) * 1152921504606846976000 <= 576460752303423488000",
    "a * 3 == 1.5",
    f'{USUAL}; units.parse_bytes(a) > units.parse_bytes("1Gi")',
    f"{USUAL}; units.parse_bytes(a) == 0",
    f"{USUAL}; units.parse(a) <= 0.5",
    f"{USUAL}; not units.parse(a)",
    "to_number(a) / 3 < 0.5",
]
VALUES = [
    None,
    True,
    False,
    0,
    1,
    2,
    -1,
    0.5,
    0.1,
    "",
    "x",
    "a",
    "b",
    "a/b",
    "é/b",
    " /a/b/ ",
    TEXT,
]
VALUES += [
    "\u212a\u0130",
    "\u017f\u0131",
    "KI",
    "0.1",
    "0.5",
    "0.50001",
    "1e2",
    "+1.",
    "1.2.3",
    "1m",
]
VALUES += [
    [],
    ["x"],
    ["x", "x"],
    ["a", "x", 1],
    [0, 1],
    [["x"], []],
    [{"name": "x"}, {"name": "x"}],
]
VALUES += [
    {},
    {"name": "x"},
    {"name": False},
    {"name": "a", "a": "a"},
    {"in": {"x/y": 1}},
    {"in": []},
]
VALUES += ["1Gi", "1024Mi", "1.00000001Gi", "1073741825", "2gb", "500m", "501m", "1M", "1Xi", "9Ei"]


def rule(condition):
    reads = [f"{name} := input.review.object.{name}; " for name in "ab"]
    body = "".join(reads[: 1 + ("b" in condition.replace('"b"', ""))]) + condition
    return f'{HELPERS}\nviolation contains {{"msg": "no"}} if {{ {body} }}'


def policy_for(conditions):
    objects = []
    for number, condition in enumerate(conditions):
        match, parameters = kinds(GROUP, "Thing"), {"text": TEXT}
        objects.append(template(f"T{number}", rule(condition)))
        objects.append(constraint(f"T{number}", f"c{number}", match, parameters=parameters))
    return policy_of(*objects)


def test_each_construct_on_values_of_every_type(cluster):
    define_kind(cluster, "Thing")
    bench = Bench(cluster, policy_for(CONDITIONS))
    assert [each.reason for each in bench.exports.values() if each.reason] == []
    pairs = [(each, each) for each in VALUES] + [("a", "a/b"), ("a/b", "a"), ([0, 1], 1)]
    pairs += [(["a", "x", 1], ["x"]), ([{"name": "x"}], "x"), ({"name": "a", "a": "a"}, "a")]
    pairs += [({"in": {"x/y": 1}}, 1), (["x"], ["x", "x"]), ("a/b", ""), ("x", ["x"])]
    pairs += Random(1).sample(list(itertools.product(VALUES, repeat=2)), 20 + 100 * VARIATIONS)
    wrong, denied = [], set()
    with bench.enforced():
        for fields in [{}, *({"a": a, "b": b} for a, b in pairs)]:
            got, wanted = bench.judge(manifest(f"{GROUP}/v1", "Thing", "t", **fields))
            denied |= wanted.keys()
            differing = got.keys() ^ wanted.keys()
            wrong += [(CONDITIONS[int(name[1:])], fields, got.get(name)) for name in differing]
    assert wrong == []
    assert [each for number, each in enumerate(CONDITIONS) if f"c{number}" not in denied] == []


# The Rego denies each, and CEL cannot compute whether it does.
UNCOMPUTABLE = [
    ("units.parse_bytes(a) > 1024", "1e30", None, "a quantity must be"),
    ("units.parse(a) >= 1", "+2Gi", None, "a quantity must be"),
    ("units.parse_bytes(a) == 10000000000000001", "10000000000000001", None, "a quantity must be"),
    ("to_number(a) > 5", "1e100", None, "plain decimal digits"),
    ('to_number(trim_suffix(a, "m")) * 2 > 5', "0x1p40", None, "plain decimal digits"),
    ("to_number(a) == 0.1234567890123456789", "0.1234567890123456789", None, "this close"),
    ("is_array(a); is_array(b); a < b; not b < a", [1], [2], "two lists"),
    ("a[b]", [0, 1], 1.0, "an integer is required"),
    ("not a % 2", 0.5, None, "an integer is required"),
    ("not (a + 1) % 2", 0.5, None, "an integer is required"),
    ('not substring("x", 0, a)', 0.5, None, "an integer is required"),
    ("not array.slice(a, b, 1)", [], 0.5, "an integer is required"),
    ('replace(a, "", "-") != "-é-"', "é", None, "only in ASCII"),
]


def test_what_cel_cannot_compute_is_denied_with_its_cause(cluster):
    define_kind(cluster, "Thing")
    with Bench(cluster, policy_for(each[0] for each in UNCOMPUTABLE)).enforced() as bench:
        for number, (condition, a, b, cause) in enumerate(UNCOMPUTABLE):
            name, thing = f"c{number}", manifest(f"{GROUP}/v1", "Thing", "t", a=a, b=b)
            assert name in bench.judge(thing)[1], condition
            assert cause in str(bench.ask(thing, among=[name])[0]), condition


def test_the_api_server_takes_a_message_that_is_a_field_of_the_object(cluster):
    rego = 'violation contains {"msg": input.review.object.a} if input.review.object.b'
    made, _ = export_vap(policy_of(template("T", rego), constraint("T")), from_rego=True).objects
    assert "messageExpression" in made["spec"]["validations"][0]
    assert cluster.create(made, dry_run=True, check=False).is_success


def test_random_templates_get_the_verdicts_of_their_rego(cluster):
    comparison = Comparison(cluster)
    for number in (0, 2):  # of a custom resource, and of a built-in kind
        for found in comparison.round(0, number, 40):
            pytest.fail(str(found), pytrace=False)
    # Agreement would mean little if most were refused, never denied, or ended in errors.
    programs, verdicts = comparison.programs, comparison.verdicts
    assert programs["exported"] > 0.6 * programs.total()
    assert min(verdicts["denied by both"], verdicts["allowed by both"]) > 0.2 * verdicts.total()


def test_random_templates_find_a_planted_fault(cluster, monkeypatch):
    monkeypatch.setattr(translator, "exists", lambda *_: FALSE)
    assert ALLOWED in {found.fault for found in Comparison(cluster).round(0, 0, 20)}


@pytest.mark.parametrize("failure_policy", ["Fail", "Ignore"])
def test_a_conflict_follows_the_failure_policy_and_a_broken_assumption_denies(
    cluster, failure_policy
):
    rego = f'{rule("twice(a) == 1")}\nviolation contains "sum" if input.review.object.n + 1 < 0'
    match = kinds(GROUP, "Thing")
    policy = policy_of(
        template("T", rego), constraint("T", "c", match, failurePolicy=failure_policy)
    )
    define_kind(cluster, "Thing")

    def answer(**fields):
        thing = manifest(f"{GROUP}/v1", "Thing", "t", **fields)
        response = cluster.create(thing, dry_run=True, check=False)
        return "" if response.is_success else response.json()["message"].split("request: ")[1]

    with cluster.admission(export_vap(policy, from_rego=True).objects):
        assert [answer(), answer(a=2), answer(n=-2)] == ["", "no", "sum"]
        assert ("could not be checked" in answer(a=1)) == (failure_policy == "Fail")
        assert (answer(a=1) == "") == (failure_policy == "Ignore")
        assert "an integer is required" in answer(n=0.5)


def test_an_integer_that_has_the_same_double_as_its_limit_is_not_let_in(cluster):
    rego = rule(f"a * 2 > {2 * 10**16}")
    define_kind(cluster, "Thing")
    policy = policy_of(template("T", rego), constraint("T", "c", kinds(GROUP, "Thing")))
    with Bench(cluster, policy).enforced() as bench:
        for a, is_denied in [(10**15, False), (10**16 + 1, True), (10**17, True)]:
            got, wanted = bench.judge(manifest(f"{GROUP}/v1", "Thing", "t", a=a))
            assert bool(got) == bool(wanted) == is_denied


LABEL = "pod-security.kubernetes.io/enforce"
SAFE = {
    "image": f"registry.example.com/team/application:1.2.3@sha256:{'0' * 64}",
    "securityContext": {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    },
}


def pod_of(containers, namespace="default", name="p", **spec):
    named = [each | {"name": f"c{number}"} for number, each in enumerate(containers)]
    return manifest("v1", "Pod", name, namespace=namespace, spec={"containers": named, **spec})


DEFAULTS = [
    {"defaults": {"enforce": "baseline"}},
    {"defaults": {"enforce": "restricted", "enforce-version": "v1.30"}},
    {"defaults": {"enforce": "baseline"}, "labelsOnlyTighten": True},
]


@pytest.mark.parametrize("defaults", DEFAULTS if VARIATIONS else DEFAULTS[:1])
def test_pod_security(cluster, defaults):
    labels = [{}, {LABEL: "restricted"}, {LABEL: "privileged"}, {LABEL: "misspelt"}]
    labels += [{LABEL: "restricted", f"{LABEL}-version": f"v1.{minor}"} for minor in (7, 22, 25)]
    labels += [{f"{LABEL}-version": version} for version in ("v1.18", "v1.30", "1.2")]
    names = [cluster.namespace(labels=each) for each in labels]
    names.append(cluster.namespace(labels={LABEL: "restricted"}))
    runtime = manifest("node.k8s.io/v1", "RuntimeClass", names[0], handler="sandbox")
    cluster.create(runtime)
    exemptions = {"namespaces": names[-1:], "usernames": ["user"], "runtimeClasses": names[:1]}
    parameters = defaults | {"exemptions": exemptions}
    policy = policy_of(constraint("PodSecurity", parameters=parameters))
    namespaces = [cluster.get(manifest("v1", "Namespace", name)) for name in names]
    random, compared = Random(2), 0
    bench = Bench(cluster, policy, namespaces)
    assert not bench.exports["c"].reason
    with bench.enforced():
        for entry in list(read_corpus("pod-security.jsonl.gz"))[:: 1 if VARIATIONS else 3]:
            pod = entry["pod"]
            pod["metadata"]["namespace"] = random.choice(names)
            if judged := bench.judge(pod):
                got, wanted = (each.get("c", []) for each in judged)
                assert bool(got) == bool(wanted), (pod, got, wanted)
                assert {*got} <= {*wanted, "violates the constraint PodSecurity c"}
                compared += 1
        sandboxed = pod_of([SAFE], names[1], hostPID=True, runtimeClassName=names[0])
        assert bench.judge(sandboxed) == ({}, {})
        large = pod_of([SAFE] * 50, names[1])
        assert bench.judge(large) == ({}, {})
        large["spec"]["containers"][-1]["ports"] = [{"containerPort": 80, "hostPort": 80}]
        got, wanted = bench.judge(large)
        validations = bench.exports["c"].objects[0]["spec"]["validations"]
        has_every_message = all("messageExpression" in each for each in validations)
        assert has_every_message or "labelsOnlyTighten" in defaults
        assert got == wanted != {} if has_every_message else "error" not in got["c"][0]
        got, wanted = bench.judge(manifest("v1", "Namespace", "new", labels={LABEL: "strict"}))
        assert got == wanted != {}
    assert compared > 80


def test_image_policy_from_one_kubectl_apply(cluster, tmp_path):
    allowed = ["registry.example.com/team", "docker.io/library/nginx"]
    parameters = {"allowedRepositories": allowed, "deniedTags": ["latest"], "requireDigest": True}
    images = constraint("ImagePolicy", "images", parameters=parameters)
    done = run_regate("export", "vap", "--from-rego", "-o", "json", bundle_of(tmp_path, images))
    objects, digest = json.loads(done.stdout)["items"], f"@sha256:{'0' * 64}"
    old = cluster.create(pod_of([SAFE] * 49 + [{"image": "old"}], name="old")).json()
    cluster.apply(objects)
    cluster.settle({"ValidatingAdmissionPolicy"})

    def answer(*containers):
        response = cluster.create(pod_of(containers), dry_run=True, check=False)
        return "" if response.is_success else response.json()["message"].split("request: ")[1]

    assert answer(*[SAFE] * 50) == ""
    for name in ("nginx", "nginx:1", "index.docker.io/nginx", "registry.example.com/team/a/b"):
        assert answer({"image": name + digest}) == ""
    for name in ("nginx:latest", "acme/nginx", "registry.example.com/team-b/a", "NGINX"):
        assert name in answer({"image": name + digest})
    assert answer({"image": "nginx:1"}).startswith('pin image "nginx:1" of container "c0" to a')
    cluster.patch(old, {"metadata": {"labels": {"still": "allowed"}}})
    old["spec"]["containers"][0]["image"] = "nginx:1"
    assert "pin image" in cluster.patch(old, {"spec": old["spec"]}, check=False).text
    for each in objects:
        cluster.delete(each)
    cluster.settle({"ValidatingAdmissionPolicy"})

"""Random criteria of `match`, and requests that meet or miss them.

A real API server sends each request past the exported policies, whose bindings only warn, and then
to a real Regate behind the exported webhook. So one answer holds the verdicts of both.
"""

import json
import os
import re
from collections import Counter
from itertools import product
from typing import NamedTuple

from tests.support.cluster import manifest
from tests.support.cluster_policies import REFUSE, bundle_of, config, constraint, kinds, template
from tests.support.commands import run_regate
from tests.support.server import Server
from tests.support.translations import GROUP, define_kind

ROUNDS = int(os.environ.get("REGATE_MATCH_ROUNDS", 1))

_GOLD = {"tier": "gold"}
_LABELS = [{}, _GOLD, {"tier": "tin"}, _GOLD | {"app": ""}, {"app": "web"}]
_HOMES = {"red-a": _GOLD, "red-b": {}, "blue-a": {"tier": "tin", "app": "web"}, "green": _GOLD}
_HOME_GLOBS = [*_HOMES, "red-*", "*-a", "*e*", "*ed*", "*", "new-*", "web-*"]
_NAME_GLOBS = ["web-1", "old-db", "web-*", "*-db", "*eb*", "*", "new*", "red-*", "green"]
_OPERATIONS = ["CREATE", "UPDATE", "DELETE", "CONNECT"]
_POINTS = ["validation.gatekeeper.sh", "vap.k8s.io", "audit.gatekeeper.sh", "*"]
_USERS = ["admin", "user"]

_POD = {"containers": [{"name": "a", "image": "a:1"}]}
_WORKLOAD = {"selector": {"matchLabels": _GOLD}}
_WORKLOAD["template"] = {"metadata": {"labels": _GOLD}, "spec": _POD}
_NAMESPACED = {
    ("v1", "ConfigMap"): {},
    ("v1", "Pod"): {"spec": _POD},
    ("v1", "Service"): {"spec": {"clusterIP": "None"}},
    ("v1", "ServiceAccount"): {},
    ("apps/v1", "Deployment"): {"spec": _WORKLOAD},
    ("coordination.k8s.io/v1", "Lease"): {},
    (f"{GROUP}/v1", "Thing"): {},
    (f"{GROUP}/v1", "Namespace"): {},  # the API server mistakes it for one of its own
}
_CLUSTER_WIDE = [
    ("v1", "Node"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
]
_KINDS = [(api.rpartition("/")[0], kind) for api, kind in (*_NAMESPACED, *_CLUSTER_WIDE)]
_KINDS += [("", "Namespace"), ("", "Pod"), ("", "Binding"), ("autoscaling", "Scale")] * 2
_KINDS += [("", f"Pod{each}Options") for each in ("Exec", "Attach", "PortForward")]
_KINDS += [("policy", "Eviction"), ("authentication.k8s.io", "TokenRequest")]
_KINDS += [("authorization.k8s.io", f"{each}SubjectAccessReview") for each in ("", "Self", "Local")]

_NEVER = {"validations": [{"expression": "false", "message": "no"}]}
_FAILS = {"validations": [{"expression": "dyn(1).x == 1"}]}
_GUARD = f'{REFUSE}\nviolation contains 1 if input.review.operation == "DELETE"'
_CONFLICT = """x := 1 if input.review.object
x := 2 if input.review.kind.kind
violation contains 1 if x == 3"""
_TEMPLATES = [
    template("Rego"),
    template("Cel", None, cel=_NEVER),
    template("Both", cel=_NEVER),
    template("Guard", _GUARD),
    template("Conflict", _CONFLICT),
    template("Fails", None, cel=_FAILS),
    template("Lenient", None, cel=_FAILS | {"failurePolicy": "Ignore"}),
    template("Narrow"),
]
_TEMPLATES[-1]["spec"]["targets"][0]["operations"] = ["CREATE", "DELETE"]

_UNLESS_GOLD = {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["gold"]}]}
_WEB = {"matchLabels": {"app": "web"}}
# Each of these was once exported wrongly, or without a warning.
_KNOWN = [
    ("Rego", kinds("", "ConfigMap", "Pod", name="web-*")),
    ("Rego", kinds("", "ConfigMap", "Pod", name="web-*", labelSelector=_WEB)),
    ("Cel", kinds("", "PodExecOptions", "Pod", labelSelector=_UNLESS_GOLD)),
    ("Rego", kinds("", "PodExecOptions", "Pod", labelSelector=_UNLESS_GOLD)),
    ("Rego", kinds("*", "Namespace", namespaceSelector={"matchLabels": _GOLD})),
    ("Rego", kinds("", "Namespace", namespaceSelector=_WEB, labelSelector={"matchLabels": _GOLD})),
    ("Rego", kinds("authorization.k8s.io", "SelfSubjectAccessReview")),
    ("Rego", {}),
]

_BY_POLICY = re.compile(r"ValidatingAdmissionPolicy '(c\d+)' with binding")
_BY_WEBHOOK = re.compile(r"\[(c\d+)\] ")
_ROOM_FOR_WARNINGS = 4000  # characters, after which the API server drops them


class Call(NamedTuple):
    operation: str
    resource: str  # as warnings name it, such as `pods/exec`
    method: str
    path: str
    body: dict | None = None
    query: dict | None = None


def _some(random, items, most=2):
    return random.sample(items, random.randint(1, most))


def _selector(random):
    def requirement():
        key, operator = random.choice(["tier", "app"]), random.choice(["In", "NotIn"])
        listed = {"operator": operator, "values": _some(random, ["gold", "tin", "web", ""])}
        present = {"operator": random.choice(["Exists", "DoesNotExist"])}
        return {"key": key} | random.choice([listed, present])

    by_labels = {"matchLabels": random.choice(_LABELS[1:])}
    by_expressions = {"matchExpressions": [requirement() for _ in range(random.randint(1, 2))]}
    return random.choice([by_labels, by_expressions, by_expressions, by_labels | by_expressions])


def _kinds(random):
    groups, names = zip(*_some(random, _KINDS, 4), strict=True)
    entry = {"apiGroups": sorted({*groups}), "kinds": sorted({*names})}
    return entry | random.choice([{}, {}, {}, {"apiGroups": ["*"]}, {"kinds": ["*"]}])


def _match(random, share):
    fields = {
        "scope": random.choice(["*", "Cluster", "Namespaced"]),
        "name": random.choice(_NAME_GLOBS),
        "namespaces": _some(random, _HOME_GLOBS),
        "excludedNamespaces": _some(random, _HOME_GLOBS),
        "labelSelector": _selector(random),
        "namespaceSelector": _selector(random),
        "source": random.choice(["All", "All", "Original", "Original", "Generated"]),
        "operations": _some(random, [*_OPERATIONS, "*"], 3),
    }
    named = {"kinds": [_kinds(random) for _ in range(random.randint(1, 2))]}
    chosen = {key: each for key, each in fields.items() if random.random() < share}
    return chosen | (named if random.random() < 3 * share else {})


def _constraint(random, name):
    match, spec = _match(random, 0.27), {}
    own = {
        "exemptUsers": [random.choice(_USERS)],
        "exemptGroups": [random.choice(["developers", "system:masters"])],
        "skipTeardown": True,
    }
    match |= {key: each for key, each in own.items() if random.random() < 0.12}
    if random.random() < 0.4:
        spec["failurePolicy"] = random.choice(["Fail", "Ignore"])
    spec["enforcementAction"] = random.choice(["deny"] * 6 + ["warn", "dryrun", "scoped", "scoped"])
    if spec["enforcementAction"] == "scoped":
        spec["scopedEnforcementActions"] = [
            {"action": action, "enforcementPoints": [{"name": x} for x in _some(random, _POINTS)]}
            for action in _some(random, ["deny", "warn", "dryrun"], 3)
        ]
    kind = random.choice([*_TEMPLATES, *_TEMPLATES[:2] * 2])["spec"]["crd"]["spec"]["names"]["kind"]
    return constraint(kind, name, match, **spec)


def _exception(random, name, constraints):
    match = _match(random, 0.15)
    if match.keys().isdisjoint(("kinds", "name", "namespaces", "labelSelector")):
        match[random.choice(["labelSelector", "namespaceSelector"])] = _selector(random)
    named = [{"kind": x["kind"], "name": x["metadata"]["name"]} for x in constraints]
    spec = {"constraints": named, "match": match, "reason": "for now"}
    if random.random() < 0.2:
        spec["expires"] = random.choice(["2001-01-01T00:00:00Z", "2200-01-01T00:00:00Z"])
    return manifest("regate.dev/v1", "Exception", name, spec=spec)


class Comparison:
    """It stores objects for the requests to be about. No request changes one."""

    def __init__(self, cluster, folder):
        self._cluster, self._folder = cluster, folder
        self.counts = Counter()
        cluster.grant("user", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
        for kind in ("Thing", "Namespace"):
            define_kind(cluster, kind)
        for name, labels in _HOMES.items():
            cluster.namespace(name, labels=labels)
        for kind, home in (*product(_NAMESPACED, _HOMES), *product(_CLUSTER_WIDE, [None])):
            for each in self._stored(kind, home):
                cluster.create(each)

    def differences(self, random, size, *, with_known):
        """A request for each policy that disagrees with the webhook, with no warning of that."""
        known = _KNOWN if with_known else ()
        constraints = [constraint(kind, f"c{n}", match) for n, (kind, match) in enumerate(known)]
        drawn = [_constraint(random, f"c{n}") for n in range(len(known), len(known) + size)]
        others = [_exception(random, f"e{n}", _some(random, drawn)) for n in range(size // 4)]
        for number in range(size // 6):  # these match so much that their exceptions decide
            match = kinds("*", *sorted({kind for _, kind in _KINDS}), operations=["*"])
            drawn.append(constraint(random.choice(["Rego", "Cel"]), f"c{100 + number}", match))
            others.append(_exception(random, f"e{100 + number}", drawn[-1:]))
        process = random.choice(["webhook", "*", "audit"])
        excluded = {"excludedNamespaces": [random.choice(["blue-*", "*-b"])]}
        others.append(config(match=[excluded | {"processes": [process]}]))
        if random.random() < 0.5:
            names = {"kind": "Thing", "plural": "things"}
            kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
            others.append(manifest(*kind, f"things.{GROUP}", spec={"group": GROUP, "names": names}))
        written = {x["metadata"]["name"]: x for x in (*constraints, *drawn)}
        bundle = bundle_of(self._folder, *_TEMPLATES, *written.values(), *others)
        spared = random.choice(["green", "*een", "none"])
        flags = ["-ojson", bundle, "--exclude-namespace", spared]
        cluster = self._cluster
        with Server(bundle, "--kubeconfig", cluster.kubeconfig, *cluster.tls_flags) as server:
            called = ["--url", server.url, "--ca-file", str(cluster.ca_file)]
            webhooks = run_regate("export", "webhooks", *flags, *called, "--timeout-seconds=30")
            export = _Export(run_regate("export", "vap", "--from-rego", *flags))
            with cluster.admission([*export.objects, *_items(webhooks)]):
                answers = [(x, self._answer(x, random.choice(_USERS))) for x in self._calls(random)]
        missing = written.keys() - export.actions.keys() - export.skipped
        found = {name: f"not exported: {written[name]}" for name in missing}
        for (call, (by_webhook, fired)), name in product(answers, export.actions):
            # The webhook's own namespaceSelector is mistaken about these, and sends them anyway.
            is_spared = call.path.startswith(f"/apis/{GROUP}/v1/namespaces/{spared}/namespaces")
            wanted = None if is_spared else by_webhook.get(name)
            got = export.actions[name] if name in fired else None
            outcome = export.explanation(written[name], call, wanted, got)
            self.counts[outcome] += 1
            if not outcome:
                found[name] = f"webhook: {wanted}, policy: {got}, {call}, {written[name]}"
        return list(found.values())

    def _answer(self, call, user):
        """The webhook's action for each constraint, and the policies that found a violation."""
        headers = {"Content-Type": "application/merge-patch+json"} if call.method == "PATCH" else {}
        dry_run = {} if call.operation == "CONNECT" else {"dryRun": "All"}
        options = {"json": call.body, "params": dry_run | (call.query or {})}
        response = self._cluster.request(
            call.method, call.path, user=user, check=False, headers=headers, **options
        )
        refusal = "" if response.is_success else response.json()["message"]
        # A pod that has no node cannot be connected to, which is found only after admission.
        assert not refusal or re.search('dev" denied the request|have a host', refusal), refusal
        warnings = response.headers.get("warning", "")
        assert len(warnings) < _ROOM_FOR_WARNINGS
        by_webhook = dict.fromkeys(_BY_WEBHOOK.findall(warnings), "warn")
        by_webhook |= dict.fromkeys(_BY_WEBHOOK.findall(refusal), "deny")
        return by_webhook, set(_BY_POLICY.findall(warnings))

    @staticmethod
    def _stored(kind, home):
        fields = _NAMESPACED.get(kind, {})
        labelled = manifest(*kind, "web-1", namespace=home, labels=_GOLD, **fields)
        generated = manifest(*kind, "old-db", namespace=home, **fields)
        generated["metadata"]["generateName"] = "web-"
        return labelled, generated

    def _calls(self, random):
        for kind in (*_NAMESPACED, *_CLUSTER_WIDE):
            for place in (0, 1):
                home = random.choice(list(_HOMES)) if kind in _NAMESPACED else None
                yield from self._writes(random, self._stored(kind, home)[place])
        for name in _HOMES:
            yield from self._writes(random, manifest("v1", "Namespace", name))
        for home in random.sample(list(_HOMES), 3):
            yield from _subresources(random, home, random.choice(["web-1", "old-db"]))

    def _writes(self, random, obj):
        collection, path = self._cluster.collection(obj), self._cluster.path(obj)
        resource, labels = collection.rpartition("/")[2], random.choice(_LABELS)
        naming = random.choice([{"name": "new-db"}, {"name": "web-2"}, {"generateName": "web-"}])
        yield Call(
            "CREATE", resource, "POST", collection, obj | {"metadata": naming | {"labels": labels}}
        )
        for change in (
            {"labels": {"tier": None, "app": None} | random.choice(_LABELS)},
            {"labels": {"tier": None, "app": "web"}, "generateName": None},
            {"finalizers": ["example.com/hold"]},
        ):
            yield Call("UPDATE", resource, "PATCH", path, {"metadata": change})
        if obj["kind"] == "Namespace" or random.random() < 0.7:
            yield Call("DELETE", resource, "DELETE", path)
        else:
            only = {"fieldSelector": f"metadata.name={obj['metadata']['name']}"}
            yield Call("DELETE", resource, "DELETE", collection, query=only)


def _subresources(random, home, name):
    def call(operation, resource, body=None, root="/api/v1", **query):
        parent, _, below = resource.partition("/")
        path = f"{root}/namespaces/{home}/{parent}" + (f"/{name}/{below}" if below else "")
        method = "PATCH" if operation == "UPDATE" else "POST"
        return Call(operation, resource, method, path, body, query)

    def named(api_version, kind, **fields):
        return manifest(api_version, kind, name, labels=random.choice(_LABELS), **fields)

    annotated = {"metadata": {"annotations": {"a": "b"}}}
    for resource in ("pods/status", "pods/resize", "pods/ephemeralcontainers", "services/status"):
        yield call("UPDATE", resource, annotated)
    scaled = call("UPDATE", "deployments/scale", {"spec": {"replicas": 2}}, "/apis/apps/v1")
    yield scaled._replace(resource="*/scale")
    yield call("CONNECT", "pods/exec", command="true", stdout="true")
    yield call("CONNECT", "pods/attach", stdout="true")
    yield call("CONNECT", "pods/portforward", ports="80")
    yield call("CREATE", "pods/eviction", named("policy/v1", "Eviction"))
    for resource in ("pods/binding", "bindings"):
        yield call("CREATE", resource, named("v1", "Binding", target={"name": "absent"}))
    token = named("authentication.k8s.io/v1", "TokenRequest", spec={})
    yield call("CREATE", "serviceaccounts/token", token)
    root, asked = "/apis/authorization.k8s.io/v1", {"resourceAttributes": {"namespace": home}}
    yield call("CREATE", "localsubjectaccessreviews", {"spec": asked | {"user": "a"}}, root)
    for resource, who in (
        ("selfsubjectaccessreviews", {}),
        ("subjectaccessreviews", {"user": "a"}),
    ):
        yield Call("CREATE", resource, "POST", f"{root}/{resource}", {"spec": asked | who})


def _items(outcome):
    assert outcome.status == 0 or "nothing could be exported" in outcome.stderr, outcome.stderr
    return json.loads(outcome.stdout)["items"] if outcome.stdout else []


class _Export:
    """What `regate export vap` printed, with short names and with bindings that only warn."""

    def __init__(self, outcome):
        self.objects, self.actions, self._lines = _items(outcome), {}, outcome.stderr.splitlines()
        reasons = "only generated objects|no request has|none of its actions"
        self.skipped = set(
            re.findall(rf"not exported: \w+ (c\d+): .*(?:{reasons})", outcome.stderr)
        )
        for each in self.objects:
            name = each["metadata"]["name"] = each["metadata"]["name"].rpartition("-")[2]
            if actions := each["spec"].get("validationActions"):
                self.actions[name] = next(
                    (x.lower() for x in ("Deny", "Warn") if x in actions), None
                )
                each["spec"] = {"policyName": name, "validationActions": ["Warn"]}

    def explanation(self, written, call, wanted, got):
        """Why it is right that the webhook's action is `wanted` and the policy's is `got`."""
        if wanted == got:
            return f"both {got or 'admit'}"
        name, resource = written["metadata"]["name"], re.escape(call.resource)
        is_mistaken = call.resource == "namespaces" and call.path.startswith("/apis/")
        if wanted and got != "deny":
            patterns = {
                "an action that is left out": f"the action {wanted} ",
                "what a wildcard is not sent": rf"is not sent .*(?<![\w/]){resource}[,:]",
                "what no policy is shown": rf"webhook for .*{call.operation} {resource}\b",
            }
            if call.resource == "namespaces":
                patterns["what no policy is shown"] += (
                    ".*mistakes" if is_mistaken else ".*old labels"
                )
            if call.operation == "DELETE":
                patterns["a deletion that is sent for another"] = "deletions"
        else:
            if call.resource in ("leases", "mutatingwebhookconfigurations"):
                return "stricter: no webhook is sent it"
            if got not in _scoped_to_the_webhook(written["spec"]):
                return "stricter: by its scoped actions"
            patterns = {"an exception that expires": "which expires, is left out"}
            if is_mistaken and call.operation != "DELETE":
                patterns["what no policy is shown"] = "mistakes custom resources"
        own = [line for line in self._lines if re.search(rf" {name}\b", line)]
        named = (why for why, text in patterns.items() if any(re.search(text, x) for x in own))
        return next((f"warned of: {why}" for why in named), None)


def _scoped_to_the_webhook(spec):
    if "scopedEnforcementActions" not in spec:
        return [spec.get("enforcementAction", "deny")]
    return [
        each["action"]
        for each in spec["scopedEnforcementActions"]
        if any(point["name"] in (_POINTS[0], "*") for point in each["enforcementPoints"])
    ]

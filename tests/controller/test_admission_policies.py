"""`--export-vap`, under the chart's rights, while a client keeps sending what must be denied.

The webhook fails open here, and a follower answers it. So a gap shows as an admitted request.
"""

import re
import time
from contextlib import ExitStack, closing, contextmanager
from threading import Event, Thread

import pytest

from regate.controller.crds import own_definitions
from regate.controller.kinds import LAST_GOOD
from regate.controller.vap.arrivals import Arrivals
from regate.controller.vap.probe import Probe
from regate.controller.vap.stored import StoredPolicies
from regate.controller.writer import Writer
from regate.kube.client import ClusterClient
from regate.kube.objects import timestamp
from tests.support.admission_bundle import config_map
from tests.support.bundle_server import bundle_server, numbered, quick
from tests.support.chart import HOME, rendered, webhooks
from tests.support.cluster import Cluster, cluster_fixture, eventually, manifest
from tests.support.cluster_policies import constraint, kinds, template
from tests.support.console import CONSOLE
from tests.support.control_plane import free_port
from tests.support.controller import (
    WEBHOOK_KINDS,
    apply_and_wait,
    controller,
    install,
    refusal,
    status_when,
)

cluster = cluster_fixture()

ADMISSION = "admissionregistration.k8s.io/v1"
POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
REGO = """violation contains {"msg": "by the webhook"} if {
    not input.review.object.metadata.labels[input.parameters.label]
}"""
HAS_LABEL = "variables.params.label in variables.anyObject.metadata.?labels.orValue({})"


def labelled(kind, expression=HAS_LABEL):
    validation = {"expression": expression, "message": "by the policy"}
    return template(kind, REGO, cel={"validations": [validation]})


def needs(name, match, kind="Labelled", **spec):
    return constraint(kind, name, match, parameters={"label": "owner"}, **spec)


def policy_of(rule, kind=POLICY):
    return manifest(ADMISSION, kind, f"regate.{rule['kind'].lower()}.{rule['metadata']['name']}")


TEMPLATE, RULE = labelled("Labelled"), needs("maps", kinds("", "ConfigMap"))
VIOLATING = config_map()
CONFIGURATION = manifest(ADMISSION, WEBHOOK_KINDS[0], "regate")


class Replicas:
    """The first leads, and the API server calls the second."""

    def __init__(self, cluster, running):
        self._cluster, self._running, self._address = cluster, running, f"127.0.0.1:{free_port()}"
        self.first = self.start("--export-vap", "--audit-interval", "0s")
        self.first.wait_for_log("leading")
        self.second = self.start_called("--export-vap", "--audit-interval", "1h")

    def start_called(self, *flags):
        return self.start("--admission-http", self._address, *flags)

    def start(self, *flags):
        common = [
            *("--leader-lease", f"{HOME}/regate", "--webhook-url", f"https://{self._address}"),
            *("--webhook-ca-cert", self._cluster.ca_file, *self._cluster.tls_flags),
            *("--webhook-timeout", "30s", "--webhook-failure-policy", "Ignore"),
            # Shorter than the API server may take, so that only the probe makes a move safe.
            *("--vap-delay", "300ms", *CONSOLE),
        ]
        return self._running.enter_context(controller(self._cluster, *common, *flags, user="user"))


@pytest.fixture(scope="module")
def replicas(cluster):
    install(cluster)
    cluster.namespace(HOME)
    values = {"controller": {"enabled": True, "exportVap": True}, "rbac": {"builtInKinds": False}}
    for each in rendered(**values):
        if each["kind"] in ("ClusterRole", "Role"):
            cluster.grant("user", each["rules"])
        elif each["kind"] in WEBHOOK_KINDS:
            cluster.create(each)
    cluster.grant("user", [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}])
    cluster.create(config_map(name="from-before"))
    with ExitStack() as running:
        replicas = Replicas(cluster, running)
        apply_and_wait(cluster, TEMPLATE)
        yield replicas
        for each in (replicas.first, replicas.second):
            assert not each.logged("a background task failed")


def judge(cluster, obj=VIOLATING):
    """`policy`, `webhook` or `nobody`."""
    message = refusal(cluster, obj)
    found = re.search(r"by the (policy|webhook)", message)
    return found[1] if found else message or "nobody"


@contextmanager
def judges_meanwhile(cluster, obj=VIOLATING):
    judges, done = set(), Event()

    def ask():
        while not done.wait(0.01):
            judges.add(judge(cluster, obj))

    (thread := Thread(target=ask)).start()
    try:
        yield judges
    finally:
        done.set()
        thread.join()
    judges.add(judge(cluster, obj))


def enforced(cluster, rule, place, reason=""):
    def holds(status):
        return status.get("enforcedBy") == place and reason in status.get("enforcedByReason", "")

    return status_when(cluster, rule, holds)


def sent(cluster):
    """The resources that the validating webhook is sent."""
    rules = webhooks(cluster).get("validate.regate.dev", {}).get("rules", ())
    return {resource for rule in rules for resource in rule["resources"]}


@contextmanager
def webhook_stands_in(cluster):
    """Afterwards, waits until its rules have changed twice, and are as narrow as before."""

    def generation():
        return cluster.get(CONFIGURATION)["metadata"]["generation"]

    before = generation()
    yield
    eventually(lambda: generation() >= before + 2 and not sent(cluster), "the webhook to stand in")


def own_names(cluster):
    query = {"labelSelector": "regate.dev/controller=regate"}
    paths = (cluster.collection(manifest(ADMISSION, kind, "")) for kind in (POLICY, BINDING))
    lists = (cluster.request("GET", path, params=query).json()["items"] for path in paths)
    return {each["metadata"]["name"] for listed in lists for each in listed}


def is_warned(server, text):
    return any(text in each["reason"] for each in server.logged("policy is not fully enforced"))


def retemplate(cluster, changed):
    cluster.patch(changed, {"spec": changed["spec"]})


def test_a_constraint_moves_to_a_policy(cluster, replicas):
    cluster.create(RULE)
    eventually(lambda: judge(cluster) != "nobody")
    with judges_meanwhile(cluster) as judges:
        status = enforced(cluster, RULE, "AdmissionPolicy")
    assert status["enforcedByReason"].startswith("its policy runs the template's CEL")
    assert judges - {"webhook"} == {"policy"}
    assert not sent(cluster)
    assert judge(cluster, config_map("owner")) == "nobody"
    for unjudged in ("kube-system", HOME):
        assert judge(cluster, config_map(namespace=unjudged)) == "nobody"


def test_a_policy_is_changed_only_once_the_webhook_stands_in(cluster, replicas):
    with judges_meanwhile(cluster) as judges:
        cluster.delete(CONFIGURATION)  # which the controller may not create
        cluster.patch(RULE, {"spec": {"parameters": {"label": "team"}}})
        eventually(lambda: is_warned(replicas.first, "outdated admission policies stay in force"))
        assert cluster.get(policy_of(RULE))["metadata"]["generation"] == 1
        cluster.create(CONFIGURATION)
        eventually(lambda: judge(cluster, config_map("owner")) != "nobody")
        with judges_meanwhile(cluster, config_map("owner")) as of_the_new:
            enforced(cluster, RULE, "AdmissionPolicy")
    assert (judges, of_the_new - {"webhook"}) == ({"policy"}, {"policy"})
    assert judge(cluster, config_map("team")) == "nobody"


def test_a_policy_that_is_refused_leaves_its_constraint_with_the_webhook(cluster, replicas):
    with judges_meanwhile(cluster) as judges:
        retemplate(cluster, labelled("Labelled", "noSuchFunction(object)"))
        status = enforced(cluster, RULE, "Webhook", "the API server refused it")
        eventually(lambda: judge(cluster) == "webhook")
        eventually(lambda: own_names(cluster) == {"regate.probe"})
        retemplate(cluster, TEMPLATE)
        enforced(cluster, RULE, "AdmissionPolicy")
    assert judges == {"policy", "webhook"}
    assert "validations[0].expression: compilation failed" in status["enforcedByReason"]
    assert is_warned(replicas.first, "Labelled maps has no admission policy")


@pytest.mark.parametrize("kind", [POLICY, BINDING])
def test_what_is_deleted_stays_until_the_webhook_has_taken_over(cluster, replicas, kind):
    obj = policy_of(RULE, kind)
    with (
        judges_meanwhile(cluster) as judges,
        webhook_stands_in(cluster),
        replicas.first.suspended(),
    ):
        uid = cluster.delete(obj).json()["metadata"]["uid"]
        cluster.settle([kind])
    assert cluster.get(obj)["metadata"]["uid"] != uid
    assert judges - {"webhook"} == {"policy"}


def test_an_edit_is_undone_and_the_webhook_stands_in_meanwhile(cluster, replicas):
    """Nothing can hold an edit back, so this starts from the gap that a stopped leader leaves."""
    spec = cluster.get(policy_of(RULE))["spec"]
    with ExitStack() as later, webhook_stands_in(cluster):
        with replicas.first.suspended():
            cluster.patch(policy_of(RULE), {"spec": {"validations": [{"expression": "true"}]}})
            eventually(lambda: judge(cluster) == "nobody")
        eventually(lambda: judge(cluster) != "nobody")
        judges = later.enter_context(judges_meanwhile(cluster))
    assert judges - {"webhook"} == {"policy"}
    assert cluster.get(policy_of(RULE))["spec"] == spec


def test_an_exception_is_taken_out_when_it_expires(cluster, replicas):
    def exception(name, **spec):
        named = {"constraints": [{"kind": "Labelled", "name": "maps"}], "reason": "for now"}
        spec |= named | {"match": {"name": name}}
        return manifest("regate.dev/v1", "Exception", name, spec=spec)

    brief, waived = exception("brief", expires="2200-01-01T00:00:00Z"), config_map(name="brief")
    with judges_meanwhile(cluster) as judges:
        cluster.create(exception("lasting"))
        cluster.create(brief)
        enforced(cluster, RULE, "Both", "the exception brief expires")
        assert judge(cluster, waived) == "nobody"
        expires = int(time.time()) + 2
        cluster.patch(brief, {"spec": {"expires": timestamp(expires)}})
        time.sleep(max(0, expires - time.time()))
        with judges_meanwhile(cluster, waived) as once_expired:
            enforced(cluster, RULE, "AdmissionPolicy")
    assert (judges, once_expired - {"webhook"}) == ({"policy"}, {"policy"})
    assert judge(cluster, config_map(name="lasting")) == "nobody"


class TestBesideOthers:
    PODS = needs("pods", kinds("", "Pod"))
    TAKEN = needs("taken", kinds("", "Secret"))
    READER = needs("reader", kinds("", "LimitRange"), kind="Reader")
    TEAMS = needs("teams", kinds("", "Namespace", namespaceSelector={"matchLabels": {"a": "b"}}))
    OWN = needs("own", kinds("regate.dev", "LastGoodVersion"))
    HOOKS = needs("hooks", kinds("admissionregistration.k8s.io", WEBHOOK_KINDS[0]))
    IN_REGO = needs("quotas", kinds("", "ResourceQuota"), kind="InRego")
    THEIRS = policy_of(TAKEN) | {
        "spec": {
            "matchConstraints": {
                "resourceRules": [
                    {"apiGroups": ["x"], "apiVersions": ["*"], "operations": ["*"]}
                    | {"resources": ["y"]}
                ]
            },
            "validations": [{"expression": "true"}],
        }
    }

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def others(cls, cluster, replicas):
        expansion = {
            "applyTo": [{"groups": ["apps"], "versions": ["v1"], "kinds": ["Deployment"]}],
            "templateSource": "spec.template",
            "generatedGVK": {"group": "", "version": "v1", "kind": "Pod"},
        }
        version = "expansion.gatekeeper.sh/v1alpha1"
        reads = 'violation contains {"msg": "by the webhook"} if not data.inventory.cluster.x'
        theirs = cluster.create(cls.THEIRS).json()
        expander = manifest(version, "ExpansionTemplate", "deployments", spec=expansion)
        apply_and_wait(cluster, template("Reader", reads), template("InRego", REGO), expander)
        rules = cls.PODS, cls.TAKEN, cls.READER, cls.TEAMS, cls.OWN, cls.HOOKS, cls.IN_REGO
        with judges_meanwhile(cluster) as judges:
            for each in rules:
                cluster.create(each)
            yield
            for each in rules:
                cluster.delete(each)
            eventually(lambda: own_names(cluster) == {"regate.probe", "regate.labelled.maps"})
        assert judges == {"policy"}
        assert cluster.get(cls.THEIRS) == theirs

    def test_what_is_expanded_keeps_the_webhook(self, cluster):
        enforced(cluster, self.PODS, "Both", "ExpansionTemplates, to Deployment")
        labels, pod = {"app": "a"}, {"containers": [{"name": "a", "image": "a"}]}
        spec = {"selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
        assert judge(cluster, manifest("apps/v1", "Deployment", "a", spec=spec)) == "webhook"
        assert judge(cluster, manifest("v1", "Pod", "a", spec=pod)) == "policy"
        assert "pods" not in sent(cluster)

    def test_each_console_shows_where_constraints_are_enforced(self, cluster, replicas):
        def shown(server):
            url = f"https://{server.addresses['console']}/console/api/cluster"
            listed = server.http.get(url).raise_for_status().json()["constraints"]
            return {x["name"]: [each["place"] for each in x["enforced"]] for x in listed}.items()

        places = {"maps": [POLICY, "Audit"], "pods": ["Webhook", POLICY, "Audit"]}
        places["reader"] = ["Webhook", "Audit"]
        eventually(
            lambda: all(shown(x) >= places.items() for x in (replicas.first, replicas.second))
        )

    def test_rego_is_translated(self, cluster):
        enforced(cluster, self.IN_REGO, "AdmissionPolicy")
        denial = refusal(cluster, manifest("v1", "ResourceQuota", "a"))
        assert f"{POLICY} 'regate.inrego.quotas'" in denial
        assert not refusal(cluster, manifest("v1", "ResourceQuota", "a", labels={"owner": "b"}))

    def test_what_cannot_be_exported_stays_with_the_webhook(self, cluster):
        enforced(cluster, self.READER, "Webhook", "it reads the inventory")
        assert judge(cluster, manifest("v1", "LimitRange", "a")) == "webhook"

    def test_a_policy_of_someone_else_is_left_alone(self, cluster):
        enforced(cluster, self.TAKEN, "Webhook", "is not this controller's")
        assert judge(cluster, manifest("v1", "Secret", "a")) == "webhook"
        assert not cluster.get(policy_of(self.TAKEN, BINDING))

    def test_a_namespace_cannot_escape_by_dropping_its_label(self, cluster):
        enforced(cluster, self.TEAMS, "Both", "old labels")
        namespace = manifest("v1", "Namespace", "team", labels={"a": "b", "owner": "c"})
        cluster.create(namespace)
        unlabelled = {"metadata": {"labels": {"a": None, "owner": None}}}
        assert "by the webhook" in cluster.patch(namespace, unlabelled, check=False).text

    def test_a_policy_lets_the_controller_s_own_writes_pass(self, cluster):
        enforced(cluster, self.OWN, "AdmissionPolicy")
        version = manifest("regate.dev/v1", "LastGoodVersion", "a")
        assert judge(cluster, version) == "policy"
        cluster.create(version, dry_run=True, user="user")

    def test_no_policy_keeps_the_webhook_from_taking_over(self, cluster):
        enforced(cluster, self.HOOKS, "AdmissionPolicy")
        assert judge(cluster, manifest(ADMISSION, WEBHOOK_KINDS[0], "other")) == "policy"
        cluster.patch(CONFIGURATION, {"webhooks": []}, params={"dryRun": "All"})


def test_a_new_leader_takes_over_and_audits_what_policies_enforce(cluster, replicas):
    before = cluster.get(policy_of(RULE))
    with judges_meanwhile(cluster) as judges, webhook_stands_in(cluster):
        assert replicas.first.stop() == 0
        status = status_when(cluster, RULE, lambda status: "violations" in status)
    assert judges == {"policy"}
    assert cluster.get(policy_of(RULE)) == before
    assert "from-before" in [each["name"] for each in status["violations"]]


def test_policies_hold_while_it_is_down_and_go_when_it_starts_without_the_option(
    cluster, replicas, tmp_path
):
    """One is of a constraint that might be in a bundle which has yet to come."""
    with judges_meanwhile(cluster) as judges, bundle_server(b"no bundle") as remote:
        assert (replicas.first.stop(), replicas.second.stop()) == (0, 0)
        assert judge(cluster) == "policy"
        metadata = {"name": "regate.bundled.c", "labels": {"regate.dev/controller": "regate"}}
        metadata["annotations"] = {"regate.dev/constraint": "Bundled/c"}
        cluster.create(TestBesideOthers.THEIRS | {"metadata": metadata})
        flags = ["--no-wait-for-bundles", *quick(tmp_path), "--audit-interval", "0s"]
        third = replicas.start_called(remote.url, *flags)
        eventually(lambda: own_names(cluster) == {"regate.probe", "regate.bundled.c"})
        eventually(lambda: judge(cluster) == "webhook")
        assert "regate.bundled.c" in own_names(cluster)
        assert is_warned(third, "Bundled c stay until all policy has loaded")
        remote.publish(numbered(1))
        eventually(lambda: not own_names(cluster))
        assert "enforcedByReason" not in enforced(cluster, RULE, "Webhook")
    assert judges == {"policy", "webhook"}


def test_no_policy_is_relied_on_if_the_api_server_stores_them_and_does_not_act(monkeypatch):
    monkeypatch.setattr("regate.controller.vap.probe._PATIENCE_SECONDS", 2)
    with Cluster(flags=[f"--disable-admission-plugins={POLICY}"]) as cluster:
        install(cluster, [own_definitions()[LAST_GOOD]])
        with (
            closing(ClusterClient.connect(str(cluster.kubeconfig))) as client,
            closing(StoredPolicies(client, "regate")) as stored,
        ):
            stored.watch(lambda: None)
            arrivals = Arrivals(lambda: Probe(stored, "regate"), delay=0)
            writer, written = Writer(client, lambda: True), {("Labelled", "maps"): (("uid", 1),)}
            eventually(lambda: arrivals.follow(written, writer) or arrivals.probe.problem)
            assert not arrivals.follow(written, writer)
            assert "plugin may be off" in arrivals.probe.problem

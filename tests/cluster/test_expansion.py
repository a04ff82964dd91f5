"""A bad Deployment is refused when it is applied, and an audit finds one that was there before."""

import json

import yaml

from tests.support.admission import expansion, mutator
from tests.support.cel import cel_template
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.cluster_policies import bundle_of, constraint, kinds, template
from tests.support.commands import run_regate
from tests.support.controller import (
    apply_and_wait,
    controller,
    install,
    refusal,
    status_when,
    webhook_flags,
)
from tests.support.providers import providing
from tests.support.server import Server

cluster = cluster_fixture()

NO_HOST = template("NoHost", 'violation contains {"msg": "no"} if input.review.object.spec.hostPID')


def deployment(name, **spec):
    labels = {"app": name}
    spec |= {"containers": [{"name": "a", "image": "a:1"}]}
    pods = {"selector": {"matchLabels": labels}}
    pods |= {"template": {"metadata": {"labels": labels}, "spec": spec}}
    return manifest("apps/v1", "Deployment", name, spec=pods)


def test_a_deployment_is_judged_by_its_pods(cluster, tmp_path):
    bundle = bundle_of(tmp_path, NO_HOST, constraint("NoHost", "c", kinds("", "Pod")), expansion())
    cluster.create(deployment("old", hostPID=True))
    with Server(bundle, *cluster.tls_flags) as server:
        place = ("--url", f"https://{server.addresses['http']}", "--ca-file", str(cluster.ca_file))
        exported = run_regate("export", "webhooks", bundle, *place)
        assert exported.status == 0, exported.stderr
        with cluster.admission(yaml.safe_load_all(exported.stdout)):
            cluster.create(deployment("good"))
            refused = cluster.create(deployment("bad", hostPID=True), check=False)
    assert refused.json()["message"].endswith("denied the request: [c] [Implied by pods] no")
    audit = run_regate("audit", "-p", bundle, "--kubeconfig", str(cluster.kubeconfig), "-o", "json")
    found = [(each["object"]["name"], each["impliedBy"]) for each in json.loads(audit.stdout)]
    assert found == [("old", "pods")]


def test_a_controller_expands_asks_a_provider_and_judges_by_cel(cluster, tmp_path):
    pin = mutator(
        "Assign", "spec.containers[name: *].image", assign={"externalData": {"provider": "tags"}}
    )
    test = "!has(object.spec.hostPID) && object.spec.containers.all(c, c.image.endsWith('@1'))"
    check = constraint("Check", "c", kinds("", "Pod"))
    cluster.create(deployment("older", hostPID=True))
    install(cluster)
    flags = (*webhook_flags(cluster), "--audit-interval", "1s")
    with providing(tmp_path) as server, controller(cluster, *flags):
        code = cel_template({"expression": test, "message": "no"})
        apply_and_wait(cluster, server.provider, pin, expansion(), code, check)
        said = eventually(lambda: refusal(cluster, deployment("bad", hostPID=True)))
        assert said.endswith("[c] [Implied by pods] no")
        assert not refusal(cluster, deployment("pinned"))
        assert "never end" in refusal(cluster, expansion("/v1/Pod", "apps/v1/Deployment", name="b"))
        found = status_when(cluster, check, lambda status: status.get("violations"))["violations"]
    assert ("older", "[Implied by pods] no") in [(each["name"], each["message"]) for each in found]

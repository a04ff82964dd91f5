"""Workers share one watch of the cluster."""

import json
import re

from tests.support.admission_bundle import review_of
from tests.support.cluster import cluster_fixture, eventually, manifest
from tests.support.cluster_policies import bundle_of, constraint, template
from tests.support.server import write_bundle
from tests.support.workers import connections, kill, two_workers, wait_for_both

cluster = cluster_fixture()

NEEDS_A_TEMPLATE = """violation contains {"msg": "no template"} if {
    not data.inventory.namespace[input.review.namespace].v1.PodTemplate.wanted
}"""


def watches_of(cluster, resource):
    """How many are open, by the API server's own count."""
    gauge = rf'^apiserver_longrunning_requests{{.*resource="{resource}".*verb="WATCH".*}} (\d+)$'
    return sum(map(int, re.findall(gauge, cluster.request("GET", "/metrics").text, re.MULTILINE)))


def test_one_watch_feeds_every_worker(cluster, tmp_path):
    needs = template("Needs", NEEDS_A_TEMPLATE, needs=[[("", "v1", "PodTemplate")]])
    bundle = bundle_of(tmp_path / "bundle", needs, constraint("Needs"))
    write_bundle(tmp_path / "bundle", {".manifest": {"roots": ["p"]}})
    pod = {"spec": {"containers": [{"name": "c", "image": "i"}]}}
    wanted = manifest("v1", "PodTemplate", "wanted", namespace="default", template=pod)
    review = review_of(manifest("v1", "ConfigMap", "m", namespace="default"))
    review["request"]["namespace"] = "default"

    def allowed(each):
        texts = (one.request("POST", "/v1/admit", review)[1] for one in each)
        return [json.loads(text)["response"]["allowed"] for text in texts]

    before = watches_of(cluster, "podtemplates")
    with two_workers(tmp_path, bundle, "--kubeconfig", cluster.kubeconfig) as server:
        with connections(server) as each:
            assert allowed(each) == [False, False]
            cluster.create(wanted)
            eventually(lambda: allowed(each) == [True, True], "the object in both workers")
        kill(server, each[0].pid)
        wait_for_both(server, without=each[0].pid)
        with connections(server) as each:
            assert allowed(each) == [True, True]
            cluster.delete(wanted)
            eventually(lambda: allowed(each) == [False, False], "the deletion in both workers")
        assert watches_of(cluster, "podtemplates") == before + 1

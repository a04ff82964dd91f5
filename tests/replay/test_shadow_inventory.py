"""With a cluster, a candidate reads the inventory of the live decision, or is not trusted."""

import asyncio
import json

import pytest

from regate.admission import Inventory
from regate.admission.review.kinds import ADMIT
from regate.bundles import read_files
from regate.decisions.decider import Decider
from regate.decisions.scheduler import Scheduler
from regate.fronts.lifecycle import Backend, Shutdown
from regate.fronts.reviews import Reviews
from regate.rego.runtime.host import Host
from regate.replay.shadow import DECISIONS, Shadow
from regate.store.live import PolicyStore
from regate.store.snapshot import SnapshotBuilder
from tests.support.admission_bundle import (
    config_map,
    constraint,
    review_of,
    template,
    write_objects,
)
from tests.support.cluster import manifest
from tests.support.deciding import LIMITS
from tests.support.server import wait_until

BUILDER = SnapshotBuilder(host=Host())
SHOP = manifest("v1", "Namespace", "shop", labels={"tier": "gold"})
IN_INVENTORY = "data.inventory.cluster.v1.Namespace.shop"
GOLD = {"namespaceSelector": {"matchLabels": {"tier": "gold"}}}


def policy(folder, condition, *others, match=None):
    rules = template("Rule", f'violation contains {{"msg": "no"}} if {condition}')
    write_objects(folder, rules, constraint("Rule", "rule", match=match), *others)
    return PolicyStore(BUILDER.build([read_files(folder)]))


@pytest.mark.parametrize(
    ("cluster", "condition", "others", "match", "outcome"),
    [
        ([SHOP], IN_INVENTORY, [], None, "newly_denied"),
        ([], IN_INVENTORY, [], None, "unchanged"),
        ([SHOP], IN_INVENTORY, [config_map(namespace="shop")], None, "unreliable"),
        ([SHOP], "true", [], GOLD, "newly_denied"),
        ([], "true", [], GOLD, "unreliable"),
    ],
)
def test_what_a_candidate_sees_of_a_cluster(tmp_path, cluster, condition, others, match, outcome):
    candidate = policy(tmp_path / "candidate", condition, *others, match=match)
    shadow = Shadow(candidate, BUILDER, LIMITS, queue_size=1)
    live = policy(tmp_path / "live", "false")
    decider = Decider(live, Scheduler(LIMITS), observers=[shadow.observe])
    backend = Backend(decider=decider, limits=LIMITS, shutdown=Shutdown())
    reviews = Reviews(backend, Inventory.of(cluster))
    asyncio.run(reviews.judge(ADMIT, json.dumps(review_of(config_map())), None))
    with shadow.running():
        seen = wait_until(lambda: [key for key, n in shadow.metrics()[DECISIONS].items() if n])
    assert seen == [(outcome,)]

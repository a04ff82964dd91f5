"""With a cluster, a candidate reads the inventory of the live decision, or is not trusted."""

import asyncio
import json

import pytest

from regate.admission import Inventory
from regate.bundles import read_files
from regate.decisions.admitter import Admitter
from regate.decisions.decider import Decider
from regate.decisions.decision import ADMIT
from regate.decisions.limits import Limits
from regate.decisions.scheduler import Evaluator
from regate.rego.runtime.host import Host
from regate.replay.shadow import DECISIONS, Shadow
from regate.store.live import LivePolicy
from regate.store.snapshot import SnapshotBuilder
from tests.support.admission_bundle import (
    config_map,
    constraint,
    review_of,
    template,
    write_objects,
)
from tests.support.cluster import manifest
from tests.support.server import wait_until

LIMITS = Limits(
    request_bytes=1 << 20,
    depth=64,
    batch=1,
    seconds=60,
    items=1000,
    compute_threads=1,
    wait_threads=1,
)
SHOP = manifest("v1", "Namespace", "shop", labels={"tier": "gold"})
IN_INVENTORY = "data.inventory.cluster.v1.Namespace.shop"
GOLD = {"namespaceSelector": {"matchLabels": {"tier": "gold"}}}


def policy(folder, condition, *others, match=None):
    rules = template("Rule", f'violation contains {{"msg": "no"}} if {condition}')
    write_objects(folder, rules, constraint("Rule", "rule", match=match), *others)
    builder = SnapshotBuilder(engine="native", rego_version=None, builtins=(), host=Host())
    return LivePolicy(builder.build([read_files(folder)], None))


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
    shadow = Shadow(candidate, LIMITS, queue_size=1)
    live, evaluator = policy(tmp_path / "live", "false"), Evaluator(LIMITS)
    decider = Decider(live, evaluator, observers=[shadow.observe])
    admitter = Admitter(decider, Inventory.of(cluster), max_depth=LIMITS.depth)
    asyncio.run(admitter.review(ADMIT, json.dumps(review_of(config_map())), None))
    evaluator.close()
    with shadow.running():
        seen = wait_until(lambda: [key for key, n in shadow.metrics()[DECISIONS].items() if n])
    assert seen == [(outcome,)]

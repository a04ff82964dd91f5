"""Reloads leave nothing behind, with the decision log and metrics looking on."""

import os

from tests.support.collector import metric
from tests.support.faults import calling
from tests.support.server import Server, wait_until, write_bundle

RELOADS = 1000 if os.environ.get("REGATE_SOAK_SECONDS") else 40
MOST_GROWTH = 6000  # in blocks; a few revisions that were kept would pass it
MASK = 'package system.log\nmask contains "/input"'


def publish(bundle, number):
    rules = "".join(f'r{number}_{n} if input.a[_] == "{number}-{n}"\n' for n in range(20))
    write_bundle(bundle, {".next": f"package p\nn := {number}\n{rules}"})
    (bundle / ".next").replace(bundle / "p.rego")


def test_memory_stays_flat(tmp_path):
    bundle = write_bundle(tmp_path / "bundle", {"log.rego": MASK})
    publish(bundle, 0)
    flags = ["--decision-log", tmp_path / "log", "--quiet-period=0s"]
    blocks = []
    with Server(bundle, *flags) as server, calling(server, "p/n") as calls:
        for number in range(1, RELOADS + 1):
            publish(bundle, number)
            wait_until(lambda n=number: n in calls.answers[-2:] or calls.errors, "the reload")
            blocks.append(metric(server, "regate_heap_blocks"))
        assert metric(server, "regate_reloads_total", outcome="success") == RELOADS
    # Caches fill during the first third. The lowest reading leaves out uncollected garbage.
    third = RELOADS // 3
    assert min(blocks[-third:]) - min(blocks[third:-third]) < MOST_GROWTH, blocks

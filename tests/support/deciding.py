"""A `Decider` in the test's own process."""

import asyncio

from regate.bundles import BundleFiles
from regate.decisions.decider import Decider
from regate.decisions.limits import Limits
from regate.decisions.scheduler import Scheduler
from regate.decisions.work import Work
from regate.net import make_host
from regate.store.live import PolicyStore
from regate.store.snapshot import SnapshotBuilder

LIMITS = Limits(
    request_bytes=1 << 20,
    depth=64,
    batch=1,
    seconds=60,
    items=10**6,
    compute_threads=1,
    wait_threads=1,
)


class Question(Work):
    """Its answer is the decision itself."""

    def __init__(self, path, input, seconds=None, size=0):
        self.path, self.input, self.seconds, self.size = path, input, seconds, size
        self.starts = 0

    def time_left(self):
        return self.seconds

    def read(self):
        return self.input

    def evaluate(self, decision, options):
        self.starts += 1
        return super().evaluate(decision, options)

    def answer(self, decision):
        return decision


def decider_of(modules, builtins=(), **options):
    files = BundleFiles("bundle", {name: text.encode() for name, text in modules.items()})
    snapshot = SnapshotBuilder(host=make_host(), builtins=builtins).build([files])
    return Decider(PolicyStore(snapshot), Scheduler(LIMITS), **options)


def decide(decider, work):
    return asyncio.run(decider.decide(work))

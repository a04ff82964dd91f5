"""What a load and a reload cost, and how long a decision waits during one.

Loads are timed in this process, in CPU time, from reading the files to a finished snapshot. The
wait is seen by a client of a real server, beside `opa run --watch`.
"""

import gc
import json
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import click

from benchmarks import large_policies, library, servers, workloads
from benchmarks.report import compare, require_agreement
from regate import Policy
from regate.bundles import read_files
from regate.client import Client
from regate.net import make_host
from regate.store.snapshot import SnapshotBuilder
from tests.support.server import PATIENCE, write_bundle

RULES, PATH = 10_000, "routes/allow"
TEMPLATES = 49
SHAPES = [
    (large_policies.nested_iterations, 10),
    (large_policies.nested_comprehensions, 10),
    (large_policies.separate_rules, 200),
    (large_policies.chained_rules, 200),
    (large_policies.definitions_of_one_rule, 200),
    (large_policies.else_chain, 100),
    (large_policies.long_body, 200),
    (large_policies.backwards_body, 200),
    (large_policies.constant_literal, 5_000),
    (large_policies.computed_literal, 1_000),
]


def run(quick):
    samples = library.samples()
    yield from _templates(samples, 1 if quick else 3)
    if not quick:
        yield from _templates([each.copy(n) for n in range(10) for each in samples], 1)
    for rules, repeats in [(RULES, 1)] if quick else [(RULES, 3), (10 * RULES, 1)]:
        work = f"longest wait while {rules:,} rules reload"
        theirs = [_longest_wait(rules, _rest, servers.opa, "--watch")]
        for protocol, client in [("REST", _rest), ("gRPC", _grpc)]:
            ours = [_longest_wait(rules, client, servers.regate) for _ in range(repeats)]
            yield compare(f"{work}: {protocol}", "ms", ours, theirs, note="beside OPA's REST API")
    for make, size in SHAPES[:: 3 if quick else 1]:
        small, large = (
            [_compile_ms(*make(each)) for _ in range(1 if quick else 2)]
            for each in (size, 10 * size)
        )
        work = f"compile {make.__name__.replace('_', ' ')}, {10 * size:,}"
        yield compare(work, "ms", large, [10 * each for each in small], note=f"10 times {size:,}")


def _timed(function, *arguments):
    """The result, and its milliseconds. As in a server, no full collection falls within them."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 2**31 - 1)
    try:
        started = process_time()
        return function(*arguments), (process_time() - started) * 1e3
    finally:
        gc.set_threshold(young, middle, old)


def _compile_ms(source, input, want):
    policy, milliseconds = _timed(Policy.compile, {"t.rego": source})
    require_agreement("a large policy", policy.evaluate("t/p", input), want)
    return milliseconds


def _templates(samples, first_loads):
    """Each of the library's templates in turn gains a rule. The peer is the first load."""
    builder = SnapshotBuilder(engine="native", rego_version=None, builtins=(), host=make_host())
    firsts, reloads = [], {}
    with TemporaryDirectory() as name:
        folder = write_bundle(Path(name), library.regate_files(samples))

        def load(previous):
            return builder.build([read_files(folder)], previous)

        for _ in range(first_loads):
            snapshot, milliseconds = _timed(load, None)
            firsts.append(milliseconds)
        for sample in samples[:TEMPLATES]:
            changed = sample.with_rule('violation[{"msg": "added"}] { input.review.added }')
            write_bundle(folder, library.regate_files([changed]))
            previous = snapshot
            snapshot, reloads[sample.name] = _timed(load, previous)
            rules = snapshot.admission.templates[sample.constraint["kind"]].rules
            found = rules.policy.evaluate(rules.violation, {"review": {"added": True}})
            require_agreement(f"{sample.name} has its new rule", {"msg": "added"} in found, True)
    work, worst = f"one of {len(samples)} templates changes", max(reloads, key=reloads.get)
    yield compare(f"{work}: median", "ms", reloads.values(), firsts, note="beside the first load")
    yield compare(f"{work}: worst", "ms", [reloads[worst]], firsts, note=worst)


def _longest_wait(rules, client, start, *flags):
    """Asks without a pause, until a second after a change to every rule has changed the answer."""
    workload = workloads.routes(rules)
    changed = workload.source.replace('"team', '"squad')
    allowed_at_first = [each for each in workload.inputs if "none" not in each["groups"]]
    with TemporaryDirectory() as name:
        folder = write_bundle(Path(name), {"bundle/policy.rego": workload.source, "next": changed})
        with (
            start(folder / "bundle", *flags) as server,
            servers.client_core(),
            client(server) as ask,
        ):
            require_agreement("before the reload", ask(allowed_at_first[0]), True)
            (folder / "next").replace(folder / "bundle/policy.rego")
            longest, reloaded, end = 0, False, perf_counter() + servers.LOAD_SECONDS
            inputs = cycle(allowed_at_first)
            while (asked := perf_counter()) < end:
                allowed = ask(next(inputs))
                longest = max(longest, perf_counter() - asked)
                if not (allowed or reloaded):
                    reloaded, end = True, perf_counter() + 1
    if not reloaded:
        raise click.ClickException(f"{start.__name__} did not reload")
    return longest * 1e3


@contextmanager
def _rest(server):
    def ask(input):
        connection.request("POST", f"/v1/data/{PATH}", json.dumps({"input": input}).encode())
        return json.load(connection.getresponse())["result"]

    with server.connected() as connection:
        yield ask


@contextmanager
def _grpc(server):
    with Client(server.grpc, timeout=PATIENCE) as client:
        yield lambda input: client.decide(PATH, input).allowed

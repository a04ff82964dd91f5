"""Times evaluation alone, with the policy compiled beforehand.

Regate is timed one call at a time, on input that has just been parsed, as a server meets it.
`opa bench` can only repeat one input, parsed once. Each figure is the median time of one decision,
which leaves out OPA's garbage collection. Both err in OPA's favour.
"""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, perf_counter_ns

from benchmarks.servers import server_core
from regate import UNDEFINED, Options, Policy, RegoError
from regate.rego.values.json_codec import decode_json
from tests.support.corpora import comparable

_SECONDS, _LEAST_CALLS = 0.25, 3
_PATIENT = Options(timeout=120)
_REGOPY_LIMIT = Options(timeout=10)


class Opa:
    """The real `opa` on one policy, with one core."""

    def __init__(self, folder, rego_version):
        self._folder = folder
        self._flags = ["--v0-compatible"] if rego_version == 0 else []

    def answer(self, query, input):
        results = self._run("eval", query, input).get("result")
        return results[0]["expressions"][0]["value"] if results else UNDEFINED

    def microseconds(self, query, input):
        metrics = self._run("bench", query, input, "--fail=false")["Extra"]
        return metrics["histogram_timer_rego_query_eval_ns_median"] / 1000

    def _run(self, command, query, input, *flags):
        policy = ["--data", str(self._folder), *self._flags]
        done = subprocess.run(
            ["opa", command, "--format=json", "--stdin-input", *policy, *flags, query],
            input=json.dumps(input),
            capture_output=True,
            text=True,
            check=True,
            env={**os.environ, "GOMAXPROCS": "1"},
        )
        return json.loads(done.stdout)


@contextmanager
def opa_with(modules, data, rego_version):
    with TemporaryDirectory() as name:
        folder = Path(name)
        for number, text in enumerate(modules.values()):
            (folder / f"{number}.rego").write_text(text)
        (folder / "data.json").write_text(json.dumps(data))
        yield Opa(folder, rego_version)


def side_by_side(policy, opa, query, inputs, timed):
    """Regate's figure and OPA's, for the input at the index `timed`. Both get the same core."""
    with server_core():
        ours = _regate_microseconds(policy, query, inputs, timed)
        return ours, opa.microseconds(query, inputs[timed])


def _regate_microseconds(policy, query, inputs, timed):
    """Through `Policy.evaluate`, going through the inputs in turn, each newly parsed."""
    texts, times, end = list(map(json.dumps, inputs)), [], perf_counter() + _SECONDS
    while len(times) < _LEAST_CALLS or perf_counter() < end:
        for index, text in enumerate(texts):
            input = decode_json(text)
            started = perf_counter_ns()
            policy.evaluate(query, input, options=_PATIENT)
            spent = perf_counter_ns() - started
            if index == timed:
                times.append(spent)
    return median(times) / 1000


class Regopy:
    """The second engine on one policy. It has a time only where it has the right answer."""

    def __init__(self, modules, data, rego_version):
        try:
            self._policy = Policy.compile(modules, data, rego_version, engine="regopy")
        except RegoError:
            self._policy = None

    def microseconds(self, query, input, want):
        times = []
        while self._policy and len(times) < 3 and sum(times) < 1e6:
            started = perf_counter_ns()
            try:
                answer = self._policy.evaluate(query, input, options=_REGOPY_LIMIT)
            except RegoError:
                return None
            times.append((perf_counter_ns() - started) / 1000)
            if comparable(answer) != comparable(want):
                return None
        return min(times, default=None)

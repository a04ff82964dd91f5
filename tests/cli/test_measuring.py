"""Benchmarks, profiles and `--watch`. tests/cli/test_against_opa.py compares their output."""

import json
import signal
import subprocess
import sys

import pytest

from regate.authoring.statistics import summary
from regate.compat.time.durations import duration_text, parse_duration
from tests.support.commands import run_regate
from tests.support.trees import write_tree

COUNTING = """from regate import builtin
calls = []
@builtin("tick")
def tick() -> int:
    calls.append(1)
    return 1
"""
SLEEPING = """import time
from regate import builtin
@builtin("nap")
def nap() -> int:
    time.sleep(0.05)
    return 1
"""


def test_each_sample_of_a_test_evaluates_it(workspace, monkeypatch):
    write_tree(workspace, {"ticks.py": COUNTING, "t/t.rego": "package t\ntest_a if tick() == 1"})
    monkeypatch.syspath_prepend(workspace)
    [result] = json.loads(
        run_regate(*["test", "t", "--bench", "-f", "json", "--builtins", "ticks"]).stdout
    )
    assert len(sys.modules["ticks"].calls) == 1 + result["benchmark_result"]["N"]


def test_time_goes_to_the_line_that_took_it_and_not_to_its_caller(workspace, monkeypatch):
    source = "package t\np if {\n\tq\n\t1 < 2\n}\nq if {\n\tnap()\n}\n"
    write_tree(workspace, {"naps.py": SLEEPING, "t/t.rego": source})
    monkeypatch.syspath_prepend(workspace)
    report = json.loads(
        run_regate(*["eval", "-d", "t", "--profile", "--builtins", "naps", "data.t.p"]).stdout
    )
    times = {line["location"]["row"]: line["total_time_ns"] for line in report["profile"]}
    assert times[7] >= 5 * 10**7
    assert sum(times.values()) <= report["metrics"]["timer_rego_query_eval_ns"]


def test_a_profiled_query_prints_once_and_keeps_its_exit_status():
    outcome = run_regate("eval", "--profile", "--fail", 'print("a"); input.missing')
    assert (outcome.status, outcome.stderr) == (1, "a\n")


@pytest.mark.parametrize(("query", "status"), [("input.n > 1", 0), ("input.n > 1; false", 1)])
def test_a_partial_benchmark_needs_a_query_to_be_left(query, status):
    assert run_regate("bench", "--partial", query).status == status


def test_the_summary_has_the_figures_that_opa_gave_for_these_samples():
    found = summary([337042, 212128, 285606])
    assert (found["75%"], found["median"], found["min"]) == (337042, 285606, 212128)
    assert (found["mean"], found["stddev"]) == pytest.approx((278258.6666666667, 51259.88899281343))
    assert summary([25970, 40477])["median"] == 33223.5


@pytest.mark.parametrize("text", ["0s", "999ns", "1µs", "16.887164ms", "1.5s", "1m0s", "1h0m0.25s"])
def test_a_duration_is_written_as_go_reads_it(text):
    assert duration_text(parse_duration(text)) == text


def test_watch_runs_again_after_each_change_and_outlives_a_broken_file(workspace):
    file = write_tree(workspace / "t", {"t.rego": "package t\ntest_a if true\n"}) / "t.rego"
    command = [sys.executable, "-m", "regate", "test", "--watch", "t", "-s", "s.json"]
    command += ["--capabilities", "v1.12.0"]
    (workspace / "s.json").write_text('{"properties": {"a": {}}}')
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **streams) as process:

        def run():
            lines = []
            while (line := process.stdout.readline()) and not line.startswith("Watching"):
                lines.append(line)
            return "".join(lines)

        try:
            assert "PASS: 1/1" in run()
            file.write_text("package t\ntest_a if {\n")
            assert "rego_parse_error" in run()
            file.write_text("package t\ntest_a if not input.b\n")
            assert "undefined ref: input.b" in run()
            file.write_text("package t\ntest_a if array.flatten([])\n")
            assert "undefined function array.flatten" in run()
            file.write_text("package t\ntest_a if false\n")
            assert "FAIL: 1/1" in run()
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def test_a_benchmark_reports_no_figure_that_it_did_not_measure():
    assert json.loads(run_regate("bench", "-f", "json", "1").stdout).keys() == {"N", "T", "Extra"}


def test_a_format_that_hides_what_was_measured_says_so():
    assert "--format raw shows no trace" in run_regate("eval", "-fraw", "--profile", "1").stderr

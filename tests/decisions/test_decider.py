"""Work starts at most twice, is recorded once however it ends, and no failure has a result."""

import asyncio
import threading

import pytest

import regate
from regate.decisions.scheduler import INLINE_BYTES
from regate.rego.values import UNDEFINED
from tests.support.deciding import Question, decide, decider_of

POLICY = """package t
allow if input == "ada"
conflict := 1 if input
conflict := 2 if input
runaway if {
	some a in numbers.range(1, 20000)
	some b in numbers.range(1, 20000)
	a + b < input
}
waits := where.blocking()
computes_and_waits := [count({n | some n in numbers.range(1, 100000)}), where.blocking()]
runs := where.computing()
"""


@regate.builtin("where.blocking", blocking=True)
def where_blocking() -> str:
    return threading.current_thread().name.partition("_")[0]


@regate.builtin("where.computing")
def where_computing() -> str:
    return where_blocking()


def observed_decider():
    def broken_observer(_decision):
        raise OSError("disk full")

    observed, builtins = [], [where_blocking, where_computing]
    observers = [broken_observer, observed.append]
    return decider_of({"t.rego": POLICY}, builtins, observers=observers), observed


@pytest.mark.parametrize("size", [0, INLINE_BYTES + 1])
@pytest.mark.parametrize(
    ("path", "input", "result", "code"),
    [
        ("t/allow", "ada", True, None),
        ("t/allow", "bob", UNDEFINED, None),
        ("t/conflict", True, UNDEFINED, "eval_conflict_error"),
        ("t/runaway", 0, UNDEFINED, "eval_cancel_error"),
    ],
)
def test_every_decision_is_observed_once(path, input, result, code, size):
    decider, observed = observed_decider()
    question = Question(path, input, 0.3 if code == "eval_cancel_error" else None, size)
    decision = decide(decider, question)
    assert (decision.result, decision.error and decision.error.code) == (result, code)
    assert observed == [decision]
    assert question.starts <= (1 if size else 2)


@pytest.mark.parametrize(
    ("path", "size", "result", "starts"),
    [
        ("t/runs", INLINE_BYTES + 1, "regate-slow", 1),
        ("t/computes_and_waits", 0, [100000, "regate-slow"], 2),
    ],
)
def test_where_work_runs(path, size, result, starts):
    question = Question(path, None, size=size)
    assert (decide(observed_decider()[0], question).result, question.starts) == (result, starts)


def test_work_that_blocks_never_does_so_on_the_loop():
    assert decide(observed_decider()[0], Question("t/waits", None)).result.startswith("regate-")


@pytest.mark.parametrize("size", [0, INLINE_BYTES + 1])
def test_an_unexpected_exception_is_an_error_that_reveals_nothing(size):
    question = Question("t/allow", "ada", size=size)
    question.evaluate = lambda *_: {}["secret"]
    error = decide(observed_decider()[0], question).error
    assert error.code == "internal_error"
    assert "secret" not in str(error)


@pytest.mark.parametrize("size", [0, INLINE_BYTES + 1])
def test_an_input_that_cannot_be_read_is_no_decision(size):
    decider, observed = observed_decider()
    question = Question("t/allow", "ada", size=size)
    question.read, question.refuse = lambda: 1 / 0, lambda error: type(error)
    assert (decide(decider, question), observed) == (ZeroDivisionError, [])


def test_a_cancelled_decision_is_observed_once_and_stops():
    decider, observed = observed_decider()
    started, ended = threading.Event(), threading.Event()

    class Endless(Question):
        def evaluate(self, decision, options):
            started.set()
            try:
                return super().evaluate(decision, options)
            finally:
                ended.set()

    async def cancel():
        task = asyncio.create_task(decider.decide(Endless("t/runaway", 0, size=INLINE_BYTES + 1)))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert [each.error.code for each in observed] == ["eval_cancel_error"]
    assert ended.wait(30)

"""Built-ins on large operands: they leave the event loop, watch the clock, and keep nothing."""

import gc
import json
import random
import threading
import tracemalloc
from contextlib import suppress
from types import SimpleNamespace

import pytest

from regate import Options, Policy
from regate.compat.limits import LONG_TEXT, MANY_ITEMS, current, run_within
from regate.compat.spare_threads import run_abandonable
from regate.rego.errors import EVAL_CANCEL_ERROR, BuiltinError, OverBudgetError, RegoError
from regate.rego.values import order_key
from regate.rego.values.model import sorted_in_steps
from tests.support.judged_calls import call, new_decision

TEXT = "a " * LONG_TEXT
NUMBERS = list(range(3 * MANY_ITEMS))
WORDS = list(map(str, NUMBERS))
TREE = [[[1] * 40] * 40] * 40


def name_only(each):
    return each if isinstance(each, str) else ""


@pytest.mark.parametrize(
    "expression",
    [
        "regex.match(`b.*c`, concat(``, [data.text | some _ in numbers.range(1, 4)]))",
        "regex.match(`[a-z]{500}`, substring(data.text, 0, 10000))",
        "regex.match(data.text, `a`)",
        "regex.is_valid(`\\pL{100}`)",
        "regex.replace(data.text, `[^a-z]`, ``)",
        "regex.replace(data.text, `(a) `, `$1`)",
        "regex.split(` `, data.text)",
        "regex.find_n(`a`, data.text, -1)",
        "glob.match(`*a*b*c*d*`, [], data.text)",
        "json.is_valid(data.text)",
        "yaml.is_valid(data.text)",
        "yaml.marshal(data.text)",
        "json.marshal(data.text)",
        "base64.encode(data.text)",
        "base64.is_valid(data.text)",
        "urlquery.encode(data.text)",
        "uri.is_valid(data.text)",
        "crypto.sha256(data.text)",
        "io.jwt.decode(data.text)",
        "semver.is_valid(data.text)",
        "split(data.text, ` `)",
        "sprintf(`%s!`, [data.text])",
        "sprintf(`%999999d`, [1])",
        "strings.replace_n({`a`: `b`}, data.text)",
        "sort(data.numbers)",
        "max(data.numbers)",
        "f(data.text)",
        "rego.parse_module(`a.rego`, data.text)",
        "graphql.parse_query(data.text)",
    ],
)
def test_long_work_on_a_small_input_leaves_the_event_loop(expression):
    source = f"package t\nx := {expression}\nf(text) := hex.encode(text)"
    policy = Policy.compile({"t.rego": source}, {"text": TEXT, "numbers": NUMBERS})
    with pytest.raises(OverBudgetError) as raised:
        policy.evaluate("t/x", {}, options=Options(timeout=60, inline_budget=50))
    assert raised.type is OverBudgetError  # it computes, and does not wait
    assert current.limits == [None]


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("regex.replace", ["a" * 9000, "a*b|a", ""]),
        ("regex.replace", [TEXT * 4, "[^a-z]", ""]),
        ("regex.find_n", ["a", TEXT[:60_000], -1]),
        ("glob.match", ["?*b*a*a", [], "a" * 100]),
        ("json.marshal", [TREE]),
        ("yaml.marshal", [TREE]),
        ("yaml.unmarshal", ["- a\n" * 100]),
        ("sprintf", ["%v", [TREE]]),
        ("sprintf", ["%q", ["\n" * 9000]]),
        ("sort", [TREE]),
        ("sort", [WORDS]),
        ("sum", [[0.5] * 9000]),
        ("upper", ["é" * 9000]),
        ("trim", ["b" * 9000, "a" * 9000 + "b"]),
        ("indexof_n", [TEXT, "a"]),
        ("strings.any_prefix_match", [WORDS[:100], [f"x{word}" for word in WORDS]]),
        ("object.subset", [[1] * 900, [1] * 100 + [2]]),
        ("json.patch", [{}, [{"op": "add", "path": "/a", "value": 1}] * 100]),
        ("graph.reachable", [{number: [number + 1] for number in NUMBERS}, [0]]),
        ("time.parse_duration_ns", ["1s" * 900]),
        ("rego.parse_module", ["a.rego", "package a\n" + "p := 1\n" * 100]),
    ],
    ids=name_only,
)
def test_the_deadline_stops_it_halfway(name, operands):
    looks = []

    def checkpoint():
        looks.append(None)
        if len(looks) > 3:
            raise RegoError(EVAL_CANCEL_ERROR, "late")

    decision = new_decision(job=SimpleNamespace(checkpoint=checkpoint))
    with pytest.raises(RegoError, match="late"):
        call(name, *operands, context=decision)


def test_a_search_that_cannot_be_stopped_is_left_behind():
    finish = threading.Event()
    decision = new_decision(timeout=0.05)
    with pytest.raises(RegoError) as raised:
        run_within(decision, run_abandonable, finish.wait)
    finish.set()
    assert raised.value.code == EVAL_CANCEL_ERROR


def test_a_search_on_another_thread_gives_its_answer():
    text = "ab" * LONG_TEXT + "c"
    assert call("regex.match", "[ab]{400}c", text) is True
    assert call("regex.replace", text, "^[ab]{400}|c", "") == text[400:-1]


@pytest.mark.parametrize("distinct", [1, 3, 10**6])
@pytest.mark.parametrize("key", [None, order_key])
def test_sorting_in_steps_is_stable_sorting(distinct, key):
    source = random.Random(distinct)
    items = [source.choice([int, float])(source.randrange(distinct)) for _ in range(50_000)]
    assert repr(sorted_in_steps(items, key)) == repr(sorted(items, key=key))


@pytest.mark.parametrize(
    ("name", "operands", "want"),
    [
        ("split", ["aaa" * LONG_TEXT + "a", "aa"], ("aaa" * LONG_TEXT + "a").split("aa")),
        ("trim", ["ab" * 900 + "-a-" + "b" * 900, "a" * 900 + "b"], "-a-"),
        ("urlquery.decode", ["a%C3%A9" * LONG_TEXT], "aé" * LONG_TEXT),
        ("urlquery.encode", ["é " * LONG_TEXT], "%C3%A9+" * LONG_TEXT),
        ("json.marshal", ['<"é' * LONG_TEXT], '"' + '\\u003c\\"é' * LONG_TEXT + '"'),
        ("glob.quote_meta", ["a*" * LONG_TEXT], "a\\*" * LONG_TEXT),
    ],
    ids=lambda each: each if isinstance(each, str) and len(each) < 30 else "",
)
def test_work_done_in_pieces_has_the_same_result(name, operands, want):
    is_same = call(name, *operands) == want  # pytest would take minutes over a difference
    assert is_same


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("semver.is_valid", lambda text: [text]),
        ("net.cidr_contains", lambda text: [f"10.0.0.0/{'0' * len(text)}8", "10.0.0.1"]),
        ("units.parse", lambda text: ["1" + '"' * len(text)]),
        ("sprintf", lambda text: [text, []]),
        ("regex.replace", lambda text: ["b", "(a)", f"{text}$1"]),
        ("glob.match", lambda text: [f"{text}**a", [], "a"]),
        ("strings.replace_n", lambda text: [{text: ""}, "a"]),
        ("time.format", lambda text: [[0, "UTC", text]]),
        ("time.date", lambda text: [[0, text]]),
        ("json.verify_schema", lambda text: [json.dumps({"$id": text, "$ref": text[:9]})]),
        ("io.jwt.verify_rs256", lambda text: ["e30.e30.", json.dumps({"keys": [], text: 1})]),
    ],
    ids=name_only,
)
def test_caches_do_not_keep_large_operands(name, operands):
    size = 3 * 2**20

    def use(length):
        with suppress(BuiltinError):
            call(name, *operands("x" * length))

    use(1)  # for the imports
    tracemalloc.start()
    try:
        for extra in range(3):
            use(size + extra)
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < size

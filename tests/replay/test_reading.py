import gzip
import json
import tracemalloc
from io import BufferedReader, BytesIO

import pytest

from regate.replay import reading
from regate.replay.reading import Damage, read_log
from tests.support.replay import as_lines, record

INPUTS = [{"name": 'Zoë "}{', "n": [n, {"deep": {}}]} for n in range(3)]
RECORDS = [record("p/allow", input=each, result=True) for each in INPUTS]
LINES = as_lines(RECORDS)
FIRST, SECOND, THIRD = LINES.splitlines(keepends=True)
INDENTED = [json.dumps(each, indent=2) + "\n" for each in RECORDS]


def read(content):
    stream = BufferedReader(BytesIO(content.encode() if isinstance(content, str) else content))
    return list(read_log(stream))


@pytest.fixture(params=[1 << 18, 40], ids=["whole-lines", "lines-in-parts"])
def _any_chunk_size(request, monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK_CHARS", request.param)


@pytest.mark.usefixtures("_any_chunk_size")
@pytest.mark.parametrize(
    "content",
    [
        pytest.param(LINES, id="lines"),
        pytest.param(LINES.rstrip(), id="no-last-newline"),
        pytest.param("\ufeff" + LINES.replace("\n", "\r\n\r\n"), id="bom-crlf-blank-lines"),
        pytest.param(f'starting\n{{"level":"info","msg":"up"}}\n{LINES}', id="other-messages"),
        pytest.param(f'{{"event":"x","decision_id":"d","path":"p"}}\n{LINES}', id="server-log"),
        pytest.param("".join(f"opa-1 | {each}" for each in (FIRST, SECOND, THIRD)), id="prefixed"),
        pytest.param(json.dumps(RECORDS, ensure_ascii=False), id="array"),
        pytest.param(json.dumps(RECORDS, indent=4), id="indented-array"),
        pytest.param("".join(INDENTED), id="indented-records"),
        pytest.param(gzip.compress(LINES.encode()), id="gzip"),
        pytest.param(
            b"".join(gzip.compress(json.dumps([each]).encode()) for each in RECORDS), id="uploads"
        ),
        pytest.param(as_lines({"path": "p", "input": each} for each in INPUTS), id="bare-fields"),
    ],
)
def test_every_form_gives_the_same_records(content):
    assert [found.fields["input"] for _, found in read(content)] == INPUTS


@pytest.mark.usefixtures("_any_chunk_size")
def test_a_line_cut_anywhere_is_reported_and_the_rest_is_read():
    for length in range(1, len(SECOND) - 1):
        found = read(f"{FIRST}{SECOND[:length]}\n{THIRD}")
        assert [(line, type(each) is Damage) for line, each in found] == [
            (1, False),
            (2, True),
            (3, False),
        ], SECOND[:length]


@pytest.mark.parametrize(
    ("content", "damaged", "whole"),
    [
        pytest.param(FIRST[30:] + SECOND, [1], 1, id="start-missing"),
        pytest.param(FIRST + SECOND[:50], [2], 1, id="end-missing"),
        pytest.param(json.dumps(RECORDS)[:-20], [1], 2, id="array-cut"),
        pytest.param(INDENTED[0][:60] + "\n" + INDENTED[1], [1], 1, id="indented-cut"),
        pytest.param('{"a":' * 100_000 + "\n" + FIRST, [1], 1, id="too-deep"),
        pytest.param(as_lines([record("p", regate={"version": 99})]), [1], 0, id="later-version"),
        pytest.param("  decision_id = d\n", [1], 0, id="opa-text-format"),
        pytest.param(gzip.compress(LINES.encode())[:-8], [4], 3, id="gzip-without-trailer"),
        pytest.param(gzip.compress(LINES.encode(), 0)[:-50], [3], 2, id="gzip-cut"),
    ],
)
def test_damage(content, damaged, whole):
    found = read(content)
    assert [line for line, each in found if type(each) is Damage] == damaged
    assert len(found) - len(damaged) == whole


def test_an_endless_record_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_RECORD_CHARS", 1 << 19)
    found = read(as_lines([record("p", input="x" * (1 << 21))]) + FIRST)
    assert [(line, type(each) is Damage) for line, each in found] == [(1, True), (2, False)]


@pytest.mark.parametrize("separator", ["\n", ","], ids=["lines", "one-long-line"])
def test_memory_does_not_grow_with_the_log(separator):
    text = json.dumps(record("p", input="x" * 10_000)) + separator
    stream = BufferedReader(BytesIO(gzip.compress(text.encode() * 2000, 1)))
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_log(stream))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 2000
    assert peak < len(text) * count / 5

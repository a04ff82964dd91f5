import json
import os
import random
import subprocess
import sys

import pytest

from regate.net.services import Service
from regate.telemetry.log.files import FileSink
from regate.telemetry.log.outbox import Outbox
from regate.telemetry.log.uploads import UploadSink
from tests.support.collector import collecting, read_log

WRITER = """
import sys
from regate.telemetry.log.files import FileSink
sink, line = FileSink(sys.argv[1]), sys.argv[2].encode() * 100_000 + b"\\n"
print(file=sys.stderr, flush=True)
sys.stdin.read()
for _ in range(50):
    list(sink.deliver([line]))
"""


def lines_of(*records):
    return [json.dumps(record).encode() + b"\n" for record in records]


def noise(size, seed=0):
    return random.Random(seed).randbytes(size).hex()


def delivered(sink, lines, max_bytes=1 << 30):
    outbox = Outbox(sink, max_bytes=max_bytes)
    outbox.put(lines)
    outbox.close(60)
    return outbox.outcomes


def test_rotation_by_rename_is_followed(tmp_path):
    path, old = tmp_path / "log", tmp_path / "log.1"
    sink = FileSink(str(path))
    delivered(sink, lines_of(1))
    path.rename(old)
    delivered(sink, lines_of(2))
    assert (read_log(old), read_log(path)) == ([1], [2])
    assert path.stat().st_mode & 0o007 == 0


def test_half_a_line_does_not_spoil_the_next(tmp_path):
    (path := tmp_path / "log").write_text('{"cut')
    delivered(FileSink(str(path)), lines_of(1))
    assert path.read_text() == '{"cut\n1\n'


def test_the_buffer_is_bounded_by_bytes(tmp_path):
    outcomes = delivered(FileSink(str(tmp_path / "log")), lines_of(1, "x" * 20, 2), max_bytes=10)
    assert outcomes == {"written": 2, "buffer_full": 1}


@pytest.mark.parametrize("target", ["file", "pipe"])
def test_processes_share_a_log_without_mixing_their_lines(tmp_path, target):
    path, (reading, writing) = tmp_path / "log", os.pipe()
    command = [sys.executable, "-c", WRITER, "-" if target == "pipe" else path]
    pipes = {"stdin": subprocess.PIPE, "stdout": writing, "stderr": subprocess.PIPE}
    writers = [subprocess.Popen([*command, letter], **pipes) for letter in "ab"]
    os.close(writing)
    for writer in writers:
        writer.stderr.readline()
    for writer in writers:
        writer.stdin.close()
    with open(reading, "rb") as pipe:
        text = pipe.read()
    for writer in writers:
        with writer:
            assert writer.wait() == 0
    lines = sorted((text or path.read_bytes()).splitlines())
    assert [(set(line), len(line)) for line in lines] == [
        ({letter}, 100_000) for letter in b"ab" for _ in range(50)
    ]


@pytest.mark.parametrize(("ours", "theirs"), [(2000, 1 << 20), (1 << 20, 2000)])
def test_uploads_keep_within_the_limit_and_in_order(ours, theirs):
    records = [{"n": n, "input": noise(n, n)} for n in range(150)]
    with collecting() as collector:
        collector.max_bytes = theirs
        sink = UploadSink(collector.url, Service(), max_bytes=ours)
        assert delivered(sink, lines_of(*records)) == {"written": 150}
    assert collector.records == records
    assert max(len(upload.body) for upload in collector.uploads) <= 2000


def test_a_record_too_large_for_an_upload_loses_its_input_and_not_its_place():
    records = {"input": noise(5000), "result": True}, {"path": noise(5000)}, {"result": False}
    with collecting() as collector:
        outcomes = delivered(
            UploadSink(collector.url, Service(), max_bytes=999), lines_of(*records)
        )
    assert outcomes == {"shortened": 1, "too_large": 1, "written": 1}
    assert collector.records == [{"result": True, "erased": ["/input"], "masked": []}, records[2]]

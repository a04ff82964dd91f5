"""A release of grpcio that renamed its polling thread would silently slow every stream."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.server import Server, write_bundle


@pytest.mark.skipif(sys.platform != "linux", reason="batch scheduling is Linux's")
def test_the_poller_alone_is_a_batch_thread(tmp_path):
    with Server(write_bundle(tmp_path, {"p.rego": "package p"})) as server:
        pid = server.process.pid
        threads = [int(each.name) for each in Path(f"/proc/{pid}/task").iterdir()]
        batch = [each for each in threads if os.sched_getscheduler(each) == os.SCHED_BATCH]
    assert len(batch) == 1
    assert batch != [pid]

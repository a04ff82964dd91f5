"""The thread on which `grpc.aio` waits for each read and write to finish.

Each one wakes it. Where it shares a core with the event loop, it would then interrupt the loop
only to tell it so, twice for every message. As a batch thread it waits until the loop rests, and
reports many at once.
"""

import os
import sys
import threading
from contextlib import suppress

_NAME = "_poll_wrapper"  # grpcio's own; under another name the thread is merely left as it is


def calm_poller() -> None:
    """Call once a `grpc.aio` server exists."""
    if sys.platform == "linux":
        for thread in threading.enumerate():
            if _NAME in thread.name and thread.native_id:
                with suppress(OSError):  # a sandbox may forbid it
                    os.sched_setscheduler(thread.native_id, os.SCHED_BATCH, os.sched_param(0))

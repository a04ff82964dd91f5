"""What the process itself uses."""

import mmap
import sys
from contextlib import suppress
from pathlib import Path
from time import process_time

from regate.telemetry.metrics.families import Family, Metrics

_CPU = Family("process_cpu_seconds_total", "User and system time spent.", "counter")
_RESIDENT = Family("process_resident_memory_bytes", "Resident memory.", "gauge")
_BLOCKS = Family("regate_heap_blocks", "Blocks of memory that Python's objects hold.", "gauge")


def process_metrics() -> Metrics:
    metrics: Metrics = {_CPU: {(): process_time()}, _BLOCKS: {(): sys.getallocatedblocks()}}
    with suppress(OSError):  # only Linux has it
        pages = int(Path("/proc/self/statm").read_bytes().split()[1])
        metrics[_RESIDENT] = {(): pages * mmap.PAGESIZE}
    return metrics

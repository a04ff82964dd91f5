"""Python's recursion limit, which is raised only for a policy that needs it."""

import sys

_SPARE_FRAMES = 900  # for the caller, and for walking values
# Past this, recursion through C code could overflow a thread's stack.
MOST_FRAMES = 12_000


def allow_depth(frames: int) -> None:
    wanted = min(frames + _SPARE_FRAMES, MOST_FRAMES)
    if wanted > sys.getrecursionlimit():
        sys.setrecursionlimit(wanted)

"""Reads a job from standard input, and writes its result, or why there is none."""

import os
import pickle
import sys
from threading import Thread

from regate.controller.jobs.process import Runnable
from regate.rego.errors import RegoError

_NICENESS = 10


def _end_with_the_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main() -> None:
    os.nice(_NICENESS)
    # What a policy or a custom built-in prints must not get into the answer.
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        job: Runnable[object] = pickle.load(sys.stdin.buffer)
        Thread(target=_end_with_the_server, daemon=True).start()
        outcome = job.run()
    except Exception as error:
        outcome = error.one_line() if isinstance(error, RegoError) else repr(error)
    with answer:
        pickle.dump(outcome, answer)


if __name__ == "__main__":
    _main()

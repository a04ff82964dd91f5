"""Follows a page of the manual as a reader would, in one shell.

- A code block after "Save this as `NAME`:" is written to that file.
- In a `console` block, a command starts with `$ ` and goes on over lines that end in `\\` or `|`.
- A command with no output shown must succeed. Otherwise it must print what is shown, in which `...`
  stands for any text. A server may be starting or reloading, so it is repeated until it does.
"""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.requirements import require_program
from tests.support.server import PATIENCE, inherited_environment, write_bundle

_BLOCK = re.compile(r"(?:Save\sthis\sas\s`([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.M | re.S)
_STEP = re.compile(r"^\$ ((?:.*[\\|]\n)*.*\n)((?:(?!\$ ).*\n)*)", re.M)
_END = "end of the command, with status "


def follow(page, folder, env=None):
    """`page` is Markdown text. Files are saved relative to `folder`, where the shell starts."""
    steps = 0
    with _shell(folder, env or {}) as run:
        for file, language, text in _BLOCK.findall(page):
            if file:
                write_bundle(folder, {file: text})
            elif language == "console":
                for command, shown in _STEP.findall(text):
                    _check(run, command, shown)
                    steps += 1
    assert steps, "the page has no commands"


def _check(run, command, shown):
    status, output = run(command)
    if not shown:
        assert status == 0, f"$ {command}{output}"
        return
    pattern = ".*".join(map(re.escape, shown.strip().split("...")))
    deadline = time.monotonic() + PATIENCE
    while not re.fullmatch(pattern, output.strip(), re.S):
        assert time.monotonic() < deadline, f"$ {command}{output}\nThe page shows:\n{shown}"
        time.sleep(0.1)
        _, output = run(command)


@contextmanager
def _shell(folder, env):
    def run(command):
        """What a background job prints goes to pytest, and not into another command's output."""
        target = ">&2" if command.rstrip().endswith("&") else "2>&1"
        shell.stdin.write(f'{{ {command}}} </dev/null {target}\necho "{_END}$?"\n')
        shell.stdin.flush()
        output = ""
        while _END not in output:
            line = shell.stdout.readline()
            assert line, f"the shell exited at: {command}"
            output += line
        output, _, status = output.partition(_END)
        return int(status), output

    inherited = {
        name: text
        for name, text in inherited_environment().items()
        if not name.lower().endswith("_proxy")
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        [require_program("bash")],
        cwd=folder,
        env=inherited | {"PATH": path} | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
    ) as shell:
        try:
            yield run
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # the shell, and the jobs that it started

"""Reading lines from a terminal, with history and completion."""

import os
import readline
from collections.abc import Callable, Iterable
from contextlib import suppress

from regate.cli.output import show_message

_REMEMBERED_LINES = 1000
_BETWEEN_WORDS = " \t\n()[]{},;:=<>!+*/%|&"


class Terminal:
    """The history is a file of plain lines, as OPA's is."""

    def __init__(self, history_file: str, words: Callable[[], Iterable[str]]) -> None:
        self._history_file, self._words = history_file, words
        self._matches: list[str] = []
        with suppress(OSError), open(history_file, encoding="utf-8", errors="replace") as file:
            for line in file.read().replace("\0", "").splitlines()[-_REMEMBERED_LINES:]:
                readline.add_history(line)
        readline.set_completer(self._complete)
        readline.set_completer_delims(_BETWEEN_WORDS)
        is_libedit = "libedit" in (readline.__doc__ or "")  # as on macOS
        readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")

    def read(self, prompt: str) -> str:
        line = input(prompt)
        if line and self._history_file:
            self._remember(line)
        return line

    def _remember(self, line: str) -> None:
        try:
            # What is typed can be secret.
            descriptor = os.open(self._history_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with open(descriptor, "w", encoding="utf-8", errors="replace") as file:
                file.write(f"{line}\n")
        except OSError as error:
            show_message(f"warning: no history is kept: {self._history_file}: {error.strerror}")
            self._history_file = ""

    def _complete(self, start: str, number: int) -> str | None:
        if number == 0:
            self._matches = sorted({word for word in self._words() if word.startswith(start)})
        return self._matches[number] if number < len(self._matches) else None

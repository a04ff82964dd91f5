"""How a setting is declared: as a field of a dataclass.

    max_batch: int = value("10000", parse_count, "N", "The most requests in a batch.")

That is the flag `--max-batch` and the variable `REGATE_MAX_BATCH`. A default is written as an
operator would write it, and with a default of None the field is None unless it is set.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

from regate.fronts.errors import StartError
from regate.server.settings.parsers import one_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Setting:
    help: str
    default: str | bool | None = None
    parse: Callable[[str], Any] = str  # raises `ValueError` with a message for the operator
    metavar: str | None = None
    repeated: bool = False  # its value is a tuple

    def value_of(self, typed: Any) -> Any:
        """Of a default, or of what a configuration gives."""
        if self.repeated:
            return tuple(map(self.parse, typed or ()))
        return self.parse(typed) if isinstance(typed, str) else typed


def value(default: str | None, parse: Callable[[str], Any], metavar: str, help: str) -> Any:
    return _field(Setting(default=default, parse=parse, metavar=metavar, help=help))


def choice(default: str, choices: list[str], help: str) -> Any:
    return value(default, one_of(choices), f"[{'|'.join(choices)}]", help)


def switch(default: bool, help: str) -> Any:
    return _field(Setting(default=default, help=help))


def repeated(metavar: str, help: str, parse: Callable[[str], Any] = str) -> Any:
    return _field(Setting(metavar=metavar, help=help, parse=parse, repeated=True))


def settings_of(group: type[Any]) -> dict[str, Setting]:
    return {each.name: each.metadata["setting"] for each in fields(group) if each.metadata}


def refuse_empty_variables(**checks: object) -> None:
    """An empty variable counts as unset, but a secret that went missing must not turn a check off.

    Takes settings by name, with their values. Raises `StartError`.
    """
    for name, is_on in checks.items():
        if not is_on and os.environ.get(variable := f"REGATE_{name.upper()}") == "":
            raise StartError(f"{variable} is set, but empty")


def unread_variables(command: str) -> list[str]:
    """OPA takes each flag of a command from a variable too, as in `OPA_RUN_VERIFICATION_KEY`."""
    names = sorted(name for name in os.environ if name.startswith(f"OPA_{command.upper()}_"))
    return [
        f"the variable {name} is for OPA, and has no effect: use a flag, or `regate run`"
        for name in names
    ]


def _field(setting: Setting) -> Any:
    return field(metadata={"setting": setting})

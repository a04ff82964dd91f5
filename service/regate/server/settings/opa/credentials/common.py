"""What the readers of credentials share."""

from collections.abc import Callable, Collection
from importlib.util import find_spec
from os import environ

from regate.server.settings.entries import Entry, Fields


def require_library(entry: Entry, module: str, extra: str) -> None:
    """Looks for the library without importing it."""
    try:
        is_installed = find_spec(module) is not None
    except ModuleNotFoundError:  # of its parent package
        is_installed = False
    if not is_installed:
        raise entry.fault(f"needs {module}: run `pip install 'regate[{extra}]'`")


def chosen(fields: Fields, keys: Collection[str]) -> list[str]:
    """Those of the keys that are given, in their order. As in OPA, a null one is not."""
    for key in keys:
        if key in fields and fields[key].is_null:
            fields[key].warn("has no value, so it is off; to use it with its defaults, write {}")
    return [key for key in keys if key in fields and not fields[key].is_null]


def ignore(fields: Fields, keys: Collection[str], why: str) -> None:
    for key in keys:
        if key in fields:
            fields[key].warn(f"has no effect: {why}")


def texts(fields: Fields, key: str) -> tuple[str, ...]:
    if key not in fields or fields[key].is_null:
        return ()
    return tuple(each.text() for each in fields[key].items())


def given_or_variable(fields: Fields, key: str, variable: str) -> str:
    """The empty string if there is neither."""
    return fields.optional(key, str) or environ.get(variable, "")


def exactly_one_of(choices: Collection[str]) -> Callable[[str], str]:
    """For the names of algorithms, in which case matters."""

    def parse(text: str) -> str:
        if text not in choices:
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return parse

"""The secrets that headers and URLs can hold, in a configuration of OPA's that has been checked."""

from collections.abc import Callable
from typing import Any

from regate.net.services import public_url

_HIDDEN = "***"


def entries_of(section: Any) -> list[Any]:
    """Of a list, or of a mapping by name."""
    return [*filter(None, section.values() if type(section) is dict else section or ())]


def hide_secrets(config: dict[str, Any], hide: Callable[[str, str], str]) -> None:
    """In place. `hide` is given each text that holds one, and a harmless form of it."""

    def change(holder: Any, key: str, harmless: Callable[[str], str]) -> None:
        if holder and key in holder and (shown := harmless(text := str(holder[key]))) != text:
            holder[key] = hide(text, shown)

    for service in entries_of(config.get("services")):
        change(service, "url", public_url)
        for name in service.get("headers") or ():
            change(service["headers"], name, lambda _: _HIDDEN)
    sections = map(config.get, ("bundle", "discovery", "decision_logs"))
    for each in (*entries_of(config.get("bundles")), *sections):
        change(each, "resource", _without_query)
    change(config.get("distributed_tracing"), "address", lambda text: text.rpartition("@")[2])


def _without_query(resource: str) -> str:
    """That of a signed URL is its signature."""
    path, mark, _ = resource.partition("?")
    return f"{path}?{_HIDDEN}" if mark else path

"""`?explain`: the trace of a decision, beside its result."""

from collections.abc import Mapping
from typing import Any

from regate.fronts.rest.requests import is_on
from regate.fronts.rest.responses import usage_warning
from regate.rego.tracing.events import MODES, Event, Mode

_NOT_ALLOWED = "?explain reveals policy and data: start the server with --allow-explain"


def asked_mode(flags: Mapping[str, str]) -> Mode | None:
    return next((mode for mode in MODES if mode == flags.get("explain")), None)


def explanation(events: list[Event], flags: Mapping[str, str]) -> dict[str, Any]:
    from regate.rego.tracing.event_formats import events_json, events_text

    # OPA splits the whole text into lines, so an empty trace has one.
    lines = (events_text(events) or [""]) if is_on(flags, "pretty") else events_json(events)
    return {"explanation": lines}


def untraced(flags: Mapping[str, str]) -> dict[str, Any]:
    """A warning, if a request that was not traced has asked for something by `explain`."""
    if flags.get("explain", "off") in ("off", ""):
        return {}
    unknown = f"?explain takes {', '.join(MODES)} or off"
    return usage_warning(_NOT_ALLOWED if asked_mode(flags) else unknown)

"""The server's log, on standard error: one JSON object a line, or text for a terminal."""

import json
import logging
import os
import re
import sys
from contextlib import suppress
from threading import RLock
from time import time_ns
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from regate.server.settings.groups import ProcessSettings, Settings
from regate.telemetry.log.records import format_timestamp

_STDERR = 2
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Stderr:
    """A line that cannot be written, as on a full disk, is lost, and nothing else is.

    `sys.stderr` would raise, and then keep the line and fail on it again.
    """

    def __init__(self) -> None:
        self._lock = RLock()
        self._is_midline = False

    def write(self, text: str) -> None:
        with self._lock, suppress(OSError):
            rest = b"\n" * self._is_midline + text.encode(errors="backslashreplace")
            while rest:
                rest = rest[os.write(_STDERR, rest) :]
                self._is_midline = bool(rest)

    def msg(self, line: str) -> None:
        self.write(f"{line}\n")

    debug = info = warning = error = critical = exception = msg


def configure_logging_from(settings: ProcessSettings) -> None:
    configure_logging(
        level=settings.log_level,
        format=settings.log_format,
        timestamp_format=settings.log_timestamp_format,
        as_opa=isinstance(settings, Settings) and settings.opa_conventions,
    )


def configure_logging(
    *, level: str, format: str, timestamp_format: str | None = None, as_opa: bool = False
) -> None:
    """Libraries' warnings go the same way, so that every line has one shape."""
    stream, terminal = _Stderr(), sys.stderr.isatty()
    as_text = format == "text" or (format == "auto" and terminal)
    has_opas_keys = as_opa and not as_text

    def stamp(_logger: Any, method: str, event: EventDict) -> EventDict:
        event["level"] = "error" if method == "exception" else method
        if has_opas_keys:
            event["msg"] = event.pop("event")
        event["time" if has_opas_keys else "timestamp"] = _now(timestamp_format)
        return event

    stamps: list[Processor] = [stamp, structlog.processors.format_exc_info]
    indent = 2 if format == "json-pretty" else None
    separators = (",", ":") if as_opa and not indent else None
    encode = json.JSONEncoder(indent=indent, separators=separators, default=repr).encode
    render = _text_renderer(colors=terminal) if as_text else lambda _, __, event: encode(event)
    structlog.configure(
        processors=[*stamps, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: stream,
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=stamps)
    )
    library_level = logging.ERROR if level == "error" else logging.WARNING
    logging.basicConfig(handlers=[handler], level=library_level, force=True)
    logging.captureWarnings(True)


def _now(layout: str | None) -> str:
    if layout is None:
        return format_timestamp(time_ns())[:-4] + "Z"
    from regate.compat.time.instants import instant_at
    from regate.compat.time.layouts import format_instant

    return format_instant(instant_at(time_ns()), layout)


def _text_renderer(*, colors: bool) -> Processor:
    console = structlog.dev.ConsoleRenderer(colors=colors, repr_native_str=True, sort_keys=False)

    def render(logger: Any, method: str, event: EventDict) -> str:
        # A policy error has a source line and a caret, which read best as a block of their own.
        details = event.pop("error", None) or ""
        lines = _CONTROL_CHARACTERS.sub("?", details).splitlines()
        return "\n    ".join([console(logger, method, event), *lines])

    return render

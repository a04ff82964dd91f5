"""The logger of the parts that also run inside an application."""

import logging
from typing import Any

import structlog

_STANDARD = structlog.wrap_logger(
    logging.getLogger("regate"),
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.processors.format_exc_info,
        structlog.processors.KeyValueRenderer(key_order=["event"]),
    ],
    wrapper_class=structlog.stdlib.BoundLogger,
    cache_logger_on_first_use=True,
)


class Logger:
    """structlog's, if the program has configured it, as the server has. Otherwise it writes to
    the standard logger `regate`, since structlog would print to the application's output.
    """

    def __init__(self) -> None:
        self._configured = structlog.get_logger()

    def __getattr__(self, method: str) -> Any:
        return getattr(self._configured if structlog.is_configured() else _STANDARD, method)

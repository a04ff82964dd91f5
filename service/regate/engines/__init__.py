"""The evaluators behind `Policy`: `native`, and `regopy` for a second opinion."""

from collections.abc import Callable

from regate.engines.native import NativeEngine
from regate.engines.protocol import Engine, Setup

ENGINES: dict[str, Callable[[Setup, Engine | None], Engine]] = {"native": NativeEngine}

__all__ = ["ENGINES", "Engine", "Setup"]

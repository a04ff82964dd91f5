"""The evaluators behind `Policy`: `native`, and `regopy` for a second opinion."""

from collections.abc import Callable

from regate.engines.native import NativeEngine
from regate.engines.protocol import Engine, Setup


def _regopy_engine(setup: Setup, previous: Engine | None) -> Engine:
    from regate.engines.regopy.engine import RegopyEngine

    return RegopyEngine(setup, previous)


ENGINES: dict[str, Callable[[Setup, Engine | None], Engine]] = {
    "native": NativeEngine,
    "regopy": _regopy_engine,
}

__all__ = ["ENGINES", "Engine", "Setup"]

"""The evaluators behind `Policy`: `native`, and `regopy` for a second opinion."""

from collections.abc import Callable

from regate.cache import Remember
from regate.engines.native import NativeEngine
from regate.engines.protocol import Engine, Setup


def _regopy_engine(setup: Setup, _previous: Engine | None, _remember: Remember) -> Engine:
    from regate.engines.regopy.engine import RegopyEngine

    return RegopyEngine(setup)


ENGINES: dict[str, Callable[[Setup, Engine | None, Remember], Engine]] = {
    "native": NativeEngine,
    "regopy": _regopy_engine,
}

__all__ = ["ENGINES", "Engine", "Setup"]

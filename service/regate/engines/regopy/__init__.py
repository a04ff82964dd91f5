"""The engine that asks regopy, a C++ evaluator of Rego, for a second opinion."""

from regate.engines.regopy.engine import RegopyEngine

__all__ = ["RegopyEngine"]

"""Translates a constraint's Rego to CEL, exactly or not at all."""

from regate.admission.export.translation.constraints import TranslationError, translate

__all__ = ["TranslationError", "translate"]

"""Gatekeeper's mutators. They never change an object: they give a new one that shares its parts."""

from regate.admission.mutation.mutators import MUTATOR_KINDS, Mutator, conflicts, read_mutator
from regate.admission.mutation.patches import apply_patch, patch_between

__all__ = ["MUTATOR_KINDS", "Mutator", "apply_patch", "conflicts", "patch_between", "read_mutator"]

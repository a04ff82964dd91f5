"""Gatekeeper's mutators. They never change an object: they give a new one that shares its parts."""

from regate.admission.mutation.mutators import MUTATOR_KINDS, Mutator, conflicts, read_mutator

__all__ = ["MUTATOR_KINDS", "Mutator", "conflicts", "read_mutator"]

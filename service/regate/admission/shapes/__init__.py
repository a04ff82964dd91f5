"""Writes `PodShape` constraints. The pack's own Rego computes each shape."""

from regate.admission.shapes.drafting import parse_only_in
from regate.admission.shapes.injection import Injection, read_injections
from regate.admission.shapes.paths import Steps, parse_path
from regate.admission.shapes.registering import TOLERANCES, Registration, register
from regate.admission.shapes.variation import Variation, parse_requirement, parse_variation

__all__ = [
    "TOLERANCES",
    "Injection",
    "Registration",
    "Steps",
    "Variation",
    "parse_only_in",
    "parse_path",
    "parse_requirement",
    "parse_variation",
    "read_injections",
    "register",
]

"""Kubernetes admission, in Gatekeeper's model.

    policy = compile_admission([read_bundle("policy")])
    request = parse_review(body)  # raises MalformedReviewError
    answer = review_response(request, policy.admit(request, inventory_source, options))

`policy.mutate` is used in the same way. With no `InventorySource`, a policy reads the objects in
its own bundles. Loading raises `RegoError`, with every fault found.
"""

from regate.admission.model.constraints import Action, Constraint, EnforcementPoint
from regate.admission.model.errors import (
    MALFORMED_REVIEW,
    NO_ADMISSION_POLICY,
    InventoryError,
    MalformedReviewError,
)
from regate.admission.model.inventory import Inventory, InventorySource
from regate.admission.model.matching import Match
from regate.admission.model.providers import ProviderSettings
from regate.admission.model.requests import Request
from regate.admission.model.templates import Template
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.mutation import Mutator
from regate.admission.review.loading import compile_admission, compile_resources
from regate.admission.review.policy import AdmissionPolicy
from regate.admission.review.reviews import parse_review, review_response
from regate.kube.objects import GroupVersionKind

__all__ = [
    "MALFORMED_REVIEW",
    "NO_ADMISSION_POLICY",
    "Action",
    "AdmissionPolicy",
    "Constraint",
    "EnforcementPoint",
    "GroupVersionKind",
    "Inventory",
    "InventoryError",
    "InventorySource",
    "MalformedReviewError",
    "Match",
    "Mutator",
    "ProviderSettings",
    "Request",
    "Template",
    "Verdict",
    "Violation",
    "compile_admission",
    "compile_resources",
    "parse_review",
    "review_response",
]

"""Finds types that can never match, such as `upper(1)`, when a policy is loaded.

Every type inferred here is OPA's or a wider one, so whatever is refused here OPA refuses too.
"""

from regate.rego.typecheck.documents import DocumentTypes
from regate.rego.typecheck.rules import check_query_types, check_types

__all__ = ["DocumentTypes", "check_query_types", "check_types"]

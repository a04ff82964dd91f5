"""Finds types that can never match, such as `upper(1)`, when a policy is loaded.

Every type inferred here is OPA's or a wider one, so whatever is refused here OPA refuses too.
"""

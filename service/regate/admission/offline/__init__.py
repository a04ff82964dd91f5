"""Admission outside a webhook: reviewing manifests, auditing a cluster, running test suites."""

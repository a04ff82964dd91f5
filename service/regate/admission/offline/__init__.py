"""Admission without a cluster: reviewing manifests, and running Gatekeeper's test suites."""

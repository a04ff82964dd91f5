"""Gatekeeper's objects, and the requests that they judge."""

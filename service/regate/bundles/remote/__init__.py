"""Bundles from HTTP servers and OCI registries, and their cache on disk."""

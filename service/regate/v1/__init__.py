"""Stubs of the gRPC API, which `proto/generate.py` writes."""

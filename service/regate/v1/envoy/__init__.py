"""Stubs of Envoy's Check call, which `proto/generate.py` writes."""

"""Partial evaluation: what is left of a query when part of `input` or `data` is unknown."""

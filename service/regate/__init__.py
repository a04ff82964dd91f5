"""Regate: Rego policies, compiled to Python."""

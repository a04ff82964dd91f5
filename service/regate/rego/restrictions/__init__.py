"""Holds a policy to what another host can run: OPA's capabilities, or both Rego v0 and v1."""

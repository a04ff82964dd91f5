"""Passes that make a procedure faster without changing its answers. `pipeline` lists them."""

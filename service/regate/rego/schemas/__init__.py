"""Checks a policy against what is declared of its `input` and `data`.

This is a second pass over a valid policy, and no code follows from it: nothing holds a real input
to its schema, so the compiler must not rely on one.
"""

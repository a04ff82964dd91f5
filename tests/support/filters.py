"""The filter of a short rule."""

from regate import Policy


def filter_of(body, rules="", *, unknowns=("input.docs",), **input):
    """The body is on line 3 of docs.rego."""
    policy = Policy.compile({"docs.rego": f"package docs\nvisible if {{\n{body}\n}}\n{rules}"})
    return policy.filter("docs/visible", input, unknowns=unknowns)

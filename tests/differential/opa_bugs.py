"""Where OPA 1.17 is at fault, and Regate does not follow it.

The generator keeps off these:

- Arithmetic rounds integers past 64 bits, and the last digits of a decimal.
- Read as a whole, a rule with a variable in one head (`p[x] contains 1`) loses the `else`
  branches of its other heads (`p.a := 1 if false else := 2`).
- A `with input as x` in a nested body can run before the `x = ...` that is written below it.
- So can a call or a comprehension in the domain of `every`.
- A set literal with variables is iterated as written: `{1, input.n}[_]` can give 1 twice.
- Indexing `input.v in [{"a": 1}]` panics. Any other panic is counted.

A long run also meets these, about once in a thousand programs:

- In a body that needs reordering, a template string or a comprehension inside a call or a head
  runs before its variables are bound.
- The comprehension index runs the body for rows that nothing asks for, and so meets their
  conflicts. Under `future.keywords.not` it also misses that a negation reads an outer variable.

The comparison counts the rest.
"""

# OPA's rule index skips some bodies, and tries the rest in an order that varies from run to run.
# That decides whether it meets a conflict. Regate must then answer as `--disable-indexing` can.
INDEXED_CONFLICT = "conflict that depends on OPA's rule index"


def overstrictness(refusal):
    """Why Regate may load a program that OPA refuses in this way, or None if it may not."""
    if refusal.value == "rego_type_error":
        return "refused by OPA's type checker alone"
    # OPA loses track of variables that are bound: in a comprehension inside a head or a call, in
    # the value of a `with` on `every`, and in a template string or a literal under `not`.
    if refusal.value == "rego_unsafe_var_error" or refusal.message.endswith("is undeclared"):
        return "refused by OPA's safety check alone"
    return None

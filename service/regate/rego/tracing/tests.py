"""Which rules are tests, and which of those OPA adds a call of `internal.test_case` to."""

from regate.rego.analysis.tree import Kind, constant_prefix, kind_of
from regate.rego.syntax.nodes import Call, Rule
from regate.rego.syntax.tree import walk
from regate.rego.values import Array, Value

TEST_CASE = ("internal", "test_case")
TODO_PREFIX = "todo_test_"


def test_head(written: Rule) -> tuple[Value, ...] | None:
    """The rule's keys, as far as the one that names the test. None if it is no test."""
    keys = [written.name, *constant_prefix(written.path)]
    for length, key in enumerate(keys, start=1):
        if type(key) is str and key.startswith(("test_", TODO_PREFIX)):
            return tuple(keys[:length])
    return None


def case_prefix(written: Rule) -> Array | None:
    """The constant keys between a test's name and its cases, as in `test_a.admins[name]`.

    None unless the rule is a parameterised test that does not call `internal.test_case` itself.
    """
    head = test_head(written)
    if head is None or kind_of(written) is not Kind.OBJECT:
        return None
    if any(isinstance(node, Call) and node.name == TEST_CASE for node in walk([written])):
        return None
    return constant_prefix(written.path)[len(head) - 1 :]

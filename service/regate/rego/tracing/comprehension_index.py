"""The comprehensions that OPA evaluates once, for every value of some outer variables.

In `[u.name | some u in users; u.team == team]` it leaves `team` unbound, and groups the results by
it. So the lines after that comparison are reached even if no user is in the team.
"""

from collections.abc import Set

from regate.rego.analysis.safety import outputs_in_order
from regate.rego.analysis.terms import local_names, scan
from regate.rego.syntax.nodes import Comprehension, Ref, Var
from regate.rego.syntax.tree import walk


def group_keys(comprehension: Comprehension, outer: Set[str]) -> list[str]:
    """The outer variables to group by. There are none if OPA would not index it."""
    body = comprehension.body
    keys = local_names(*body) & outer
    if not keys or type(comprehension) is not Comprehension:
        return []
    bound = outputs_in_order(body)
    head = filter(None, [comprehension.key, comprehension.value])
    if bound is None or not local_names(*head) <= bound:
        return []
    if any(type(node) is Var and node.name in outer for node in walk(scan(body)[1])):
        return []
    seen = set[str]()
    for node in walk(body, comprehensions=False):
        if type(node) is Var:
            seen.add(node.name)
        elif type(node) is Ref and local_names(*node.path) & keys - seen:
            return []  # a lookup would become a scan
    return sorted(keys)

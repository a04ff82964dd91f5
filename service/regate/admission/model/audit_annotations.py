"""The API server drops an audit annotation whose key it dislikes, and tells the webhook nothing."""

import re
from collections.abc import Iterator, Sequence

from regate.rego.analysis.tree import RuleTree, constant_prefix
from regate.rego.errors import RegoError
from regate.rego.syntax.nodes import Module, ObjectTerm, Rule
from regate.rego.values import Value, from_key, rego_text

AUDIT_KEY_WARNING = "admission_audit_key_warning"

# The API server puts the webhook's name and a slash before it, and wants a qualified name.
_KEY = re.compile(r"[A-Za-z0-9](?:[-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?")


def key_complaint(key: Value) -> str | None:
    if type(key) is str and _KEY.fullmatch(key):
        return None
    return (
        f"the API server drops the audit annotation {rego_text(key)}: a key has at most 63 "
        "letters, digits, `-`, `_` and `.`, with a letter or a digit at each end"
    )


def dropped_keys(modules: Sequence[Module], package: tuple[str, ...]) -> Iterator[RegoError]:
    """Warnings for a template's constant keys. Computed keys are checked during a review."""
    path = (*package, "audit_annotations")
    top = RuleTree(modules).root.find(path)
    for node in top.rule_nodes() if top else ():
        for rule in node.written:
            keys = [from_key(key) for key in node.path[len(path) :][:1]] or _written_keys(rule)
            for complaint in filter(None, map(key_complaint, keys)):
                yield RegoError(AUDIT_KEY_WARNING, complaint, rule.head_location)


def _written_keys(rule: Rule) -> list[Value]:
    keys: list[Value] = []
    for value in () if rule.path else (branch.value for branch in rule.branches):
        if isinstance(value, ObjectTerm):
            keys += [key for entry in value.entries for key in constant_prefix(entry[:1])]
    return keys

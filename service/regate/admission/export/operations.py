"""Which operations a template's Rego tests for, so that the API server is told to send them.

`input.review.operation == "DELETE"` in a violation guards deletions. The same test under a `not`
exempts them. A constraint's `match.operations` settles any case that this misjudges.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from regate.admission.model.constraints import Constraint
from regate.admission.model.rules import Rules
from regate.bundles.manifest import paths_overlap
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import Path, constant_prefix
from regate.rego.runtime.access import lookup_path, unordered_entries_of
from regate.rego.syntax.nodes import (
    Branch,
    Call,
    Constant,
    Expr,
    NotBody,
    Ref,
    Rule,
    Unify,
    Var,
)
from regate.rego.syntax.tree import Node, children, walk
from regate.rego.values import Value

_NOT_SENT_BY_DEFAULT = ("DELETE", "CONNECT")
_FAR = 100
_READS_OPERATION = re.compile(r"""\.operation\b(?![.\[])|["`]operation["`]""")
_CEL_READS_OPERATION = re.compile(r"\brequest\.\??operation\b")


def guarded_operations(constraint: Constraint) -> tuple[str, ...]:
    """Of `DELETE` and `CONNECT`, those that can be the reason for a violation."""
    rules, cel = constraint.template.rules, constraint.template.cel or {}
    if rules is None:
        text = str([cel.get("validations"), cel.get("variables")])
        is_read = _CEL_READS_OPERATION.search(text)
        return tuple(each for each in _NOT_SENT_BY_DEFAULT if is_read and each in text)
    texts = (module.location.source.text for module in rules.policy.setup.modules)
    if not any(map(_READS_OPERATION.search, texts)):
        return ()

    def guards(operation: str) -> bool | None:
        mention = _Search(rules.policy.analysis, constraint.parameters, operation).run(rules)
        return mention and mention.guards

    found = {each: guards(each) for each in _NOT_SENT_BY_DEFAULT}
    if found["DELETE"] is None:  # as in `not operation in ["CREATE", "UPDATE"]`
        found["DELETE"] = guards("CREATE") is False and guards("UPDATE") is False
    return tuple(each for each in _NOT_SENT_BY_DEFAULT if found[each])


class _Mention(NamedTuple):
    distance: int  # how many rules lie between this one and the test of the operation
    guards: bool  # the operation makes the rule true, rather than false
    by_other: bool = False  # the test is for another operation, so its negation proves nothing


class _Search:
    """Finds tests of an operation. The nearest decides for a body, and any guard for a rule."""

    def __init__(self, analysis: Analysis, parameters: Value, operation: str) -> None:
        self._analysis = analysis
        self._input = {"parameters": parameters}
        lowers = any("lower" in usage.builtins for usage in analysis.usage.values())
        self._spellings = [operation, operation.lower()] if lowers else [operation]
        self._of_rules: dict[Path, _Mention] = {}

    def run(self, rules: Rules) -> _Mention | None:
        for node in self._analysis.order:
            found = [self._of_branch(rule, each) for rule in node.rules for each in rule.branches]
            if mention := _strongest(filter(None, found)):
                self._of_rules[node.path] = mention
        return self._of_document((*rules.package, "violation"))

    def _of_branch(self, rule: Rule, branch: Branch) -> _Mention | None:
        is_false = isinstance(branch.value, Constant) and branch.value.value is False
        named = dict(_named_values(branch.body))
        pending: list[tuple[Node, bool]] = [(branch.value, True)]
        pending += [(node, not is_false) for node in (*rule.path, *(rule.args or ()), *branch.body)]
        found = []
        while pending:
            node, guards = pending.pop()
            match node:
                case Unify(left=Var(name=name)) if named.get(name) is node.right:
                    continue  # it counts where the name is used
                case Var(name=name) if name in named:
                    pending.append((named[name], guards))
                case Expr(negated=True) | NotBody() | Call(name=("neq",)):
                    guards = not guards
            if (mention := self._of_term(node)) and guards:
                found.append(mention)
            elif mention and not mention.by_other:
                # A rule that fails may do so for any reason, which makes it the weakest sign.
                found.append(_Mention(mention.distance * _FAR, not mention.guards))
            pending += [(child, guards) for child in children(node)]
        return min(found, key=lambda each: (each.distance, not each.guards), default=None)

    def _of_term(self, node: Node) -> _Mention | None:
        match node:
            case Ref() if is_root(node, "data"):
                return self._of_document(tuple(constant_prefix(node.path)))
            case Call(name=("data", *path)):
                return self._of_document(tuple(path))
            case Unify(right=Constant(value="CREATE" | "UPDATE" as other), declares=False):
                return None if other in self._spellings else _Mention(0, False, by_other=True)
            case Ref() if is_root(node, "input"):
                value = lookup_path(self._input, constant_prefix(node.path))
            case _:
                value = node.value if isinstance(node, Constant) else None
        return _Mention(0, True) if self._holds_operation(value) else None

    def _of_document(self, path: Path) -> _Mention | None:
        reached = (each for rule, each in self._of_rules.items() if paths_overlap(rule, path))
        return _strongest(each._replace(distance=each.distance + 1) for each in reached)

    def _holds_operation(self, value: Value) -> bool:
        if type(value) not in (dict, list, frozenset):
            return value in self._spellings
        return any(self._holds_operation(part) for e in unordered_entries_of(value) for part in e)


def _strongest(mentions: Iterable[_Mention]) -> _Mention | None:
    return min(mentions, key=lambda each: (not each.guards, each.distance), default=None)


def _named_values(body: Sequence[Expr]) -> Iterator[tuple[str, Node]]:
    """The locals that stand for a constant, or for a part of the input that has no variable."""
    for node in walk(body):
        match node:
            case Unify(left=Var(name=name), right=Constant() as value, declares=True):
                yield name, value
            case Unify(left=Var(name=name), right=Ref(head=Var(name="input")) as value):
                is_new = node.declares or name.startswith("#")
                if is_new and len(constant_prefix(value.path)) == len(value.path):
                    yield name, value

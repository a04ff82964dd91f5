"""The tests by which OPA's rule index leaves a definition out.

OPA does not enter such a definition, so none of its lines counts as covered, and a conflict in it
is never met. Each test repeats a condition of the body, so no value changes.
"""

from collections.abc import Iterator, Mapping, Set

from regate.rego import ir
from regate.rego.analysis.terms import PRINT, is_root
from regate.rego.analysis.tree import Kind, RuleNode, RuleTree
from regate.rego.syntax.nodes import (
    ArrayTerm,
    Body,
    Branch,
    Call,
    Constant,
    Form,
    Ref,
    Rule,
    Term,
    Unify,
    Var,
)
from regate.rego.syntax.tree import walk
from regate.rego.tracing.probes import ProbingPlanner
from regate.rego.tracing.tests import TEST_CASE, case_prefix
from regate.rego.values import COLLECTION_TYPES, to_key


class IndexingPlanner(ProbingPlanner):
    def rule(self, node: RuleNode, key_count: int) -> ir.Procedure:
        self.case_prefixes = {
            rule.head_location: prefix
            for below in node.rule_nodes()
            for rule in below.written
            if (prefix := case_prefix(rule)) is not None
        }
        return super().rule(node, key_count)

    def apply_index(self, rule: Rule, branch: Branch) -> None:
        """Fails the definition if OPA would not enter it. It enters every test that has cases."""
        if rule.head_location in self.case_prefixes:
            return
        arguments = {arg.name for arg in rule.args or () if isinstance(arg, Var)}
        for test in _index_tests(branch.body, arguments, self.tree):
            with self.nested() as refuted:
                with self.nested() as holding:
                    self.form(test)
                refuted.append(ir.Not(self.location, holding))
            self.steps.append(ir.Not(self.location, refuted))


def _index_tests(body: Body, arguments: Set[str], tree: RuleTree) -> Iterator[Form]:
    """Conditions on the input, base data and a function's arguments that the body implies."""
    if any(isinstance(node, Call) and node.name in (PRINT, TEST_CASE) for node in walk(body)):
        return
    known: dict[str, Term] = {}
    for expr in body:
        if expr.negated or expr.withs:
            continue
        match expr.form:
            case Ref() as ref if _is_stored(ref, tree):
                yield _defined(ref)
            case Unify(left=left, right=right):
                for side, other in ((left, right), (right, left)):
                    if isinstance(side, Ref) and isinstance(other, Var) and _is_stored(side, tree):
                        known[other.name] = side
                        yield _defined(side)
                    elif subject := _subject(side, known, arguments, tree):
                        yield from _comparison(subject, other)
                    elif isinstance(side, Ref) and _is_scalar(other):
                        yield from _search(side, other, tree)
            case Call(name=("internal", "member_2"), args=(item, collection)) as call:
                yield from _call_test(call, item, collection, known)
                if _is_scalar(item):
                    yield from _call_test(call, collection, item, known)
            case Call(name=("glob", "match"), args=(Constant(), delimiters, text)) as call:
                yield from _call_test(call, text, delimiters, known)


def _subject(
    term: Term, known: Mapping[str, Term], arguments: Set[str], tree: RuleTree
) -> Term | None:
    if isinstance(term, Var):
        return term if term.name in arguments else known.get(term.name)
    return term if isinstance(term, Ref) and _is_stored(term, tree) else None


def _comparison(subject: Term, other: Term) -> Iterator[Form]:
    if _is_scalar(other):
        yield Unify(subject, other)
    elif isinstance(other, Constant) and type(other.value) is list:
        if not any(isinstance(item, COLLECTION_TYPES) for item in other.value):
            yield Unify(subject, other)
    elif isinstance(other, ArrayTerm) and all(
        isinstance(item, Var) or _is_scalar(item) for item in other.items
    ):
        items = [
            Var(f"_#index{place}", item.location) if isinstance(item, Var) else item
            for place, item in enumerate(other.items)
        ]
        yield Unify(subject, ArrayTerm(tuple(items), other.location))


def _search(ref: Ref, wanted: Term, tree: RuleTree) -> Iterator[Form]:
    """`input.a[_] == 9`"""
    *steps, last = ref.path
    if isinstance(last, Var) and _is_stored(Ref(ref.head, tuple(steps), ref.location), tree):
        yield Unify(Ref(ref.head, (*steps, Var("_#index", ref.location)), ref.location), wanted)


def _call_test(call: Call, subject: Term, other: Term, known: Mapping[str, Term]) -> Iterator[Form]:
    if isinstance(subject, Var) and subject.name in known and isinstance(other, Constant):
        args = tuple([known[subject.name] if arg is subject else arg for arg in call.args])
        yield Call(call.name, args, call.location)


def _defined(ref: Ref) -> Form:
    return Unify(Var("_#index", ref.location), ref)


def _is_scalar(term: Term) -> bool:
    return isinstance(term, Constant) and not isinstance(term.value, COLLECTION_TYPES)


def _is_stored(ref: Ref, tree: RuleTree) -> bool:
    """Whether the ref has constant keys, and reaches no rule."""
    keys = [to_key(step.value) for step in ref.path if isinstance(step, Constant)]
    if len(keys) < len(ref.path) or not is_root(ref, "data"):
        return len(keys) == len(ref.path) and is_root(ref, "input")
    nodes = [tree.root.find(keys[:length]) for length in range(len(keys) + 1)]
    return nodes[-1] is None and all(node.kind is Kind.NAMESPACE for node in nodes if node)

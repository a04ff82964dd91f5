"""Judges a request together with the objects that ExpansionTemplates generate from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from regate.admission.model.constraints import Action
from regate.admission.model.errors import CheckError
from regate.admission.model.expansions import EXPANSION_TEMPLATE, Expansion
from regate.admission.model.requests import Request
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.mutation import Mutator
from regate.admission.review.judging import Check, Judgement
from regate.admission.review.mutating import mutate
from regate.kube.objects import GroupVersionKind
from regate.rego.errors import RegoError

MAX_DEPTH = 30  # Gatekeeper's


@dataclass(frozen=True, slots=True)
class Expander:
    """At one enforcement point."""

    expansions: Mapping[GroupVersionKind, Sequence[Expansion]]  # by the kind that they expand
    mutators: Callable[[GroupVersionKind], Sequence[Mutator]]
    checks: Callable[[GroupVersionKind, Action | None], Sequence[Check]]

    def judge(self, root: Judgement) -> Verdict:
        # As for one object, what can deny goes first, so that the rest cannot use up its time.
        self._judge(root, None, is_lenient=False)
        children = list(self._expand(root, root.request, 1))
        for expansion, child in children:
            self._judge(child, expansion.action, is_lenient=False)
        self._judge(root, None, is_lenient=True)
        for expansion, child in children:
            self._judge(child, expansion.action, is_lenient=True)
            root.absorb(child, expansion.name)
        verdict = root.verdict()
        verdict.generated = {expansion.name: child.request for expansion, child in children}
        return verdict

    def _judge(self, judgement: Judgement, action: Action | None, *, is_lenient: bool) -> None:
        checks = self.checks(judgement.request.kind, action)
        judgement.judge([each for each in checks if each.is_lenient == is_lenient])

    def _expand(
        self, root: Judgement, parent: Request, depth: int
    ) -> Iterator[tuple[Expansion, Judgement]]:
        for expansion in self.expansions.get(parent.kind, ()):
            try:
                root.options()
                if depth >= MAX_DEPTH:
                    raise CheckError(f"expansion reached its limit of {MAX_DEPTH} steps")
                created = expansion.generate(parent)
            except RegoError as error:
                # A generator that is malformed must still be able to go away.
                if not (isinstance(error, CheckError) and parent.is_teardown()):
                    root.violations.append(_failure(expansion, root.describe(error)))
                continue
            kind = created.kind
            mutation = mutate(root.about(created), self.mutators(kind), self.checks(kind, None))
            mutated = created.with_object(mutation.object or created.object)
            child = root.about(mutated.under(parent.operation))
            child.carry_over(mutation, expansion.action)
            yield from self._expand(root, child.request, depth + 1)
            yield expansion, child


def _failure(expansion: Expansion, reason: str) -> Violation:
    return Violation(
        constraint=expansion.name,
        kind=EXPANSION_TEMPLATE,
        action=expansion.action or "deny",
        message=f"could not be expanded: {reason}",
        failure=True,
    )

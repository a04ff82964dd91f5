"""Runs the mutators and the templates' patches over a request's object."""

from collections.abc import Sequence

from regate.admission.model.errors import CheckError
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.mutation import Mutator, apply_patch, patch_between
from regate.admission.mutation.updates import spoils_update
from regate.admission.review.judging import Check, Judgement
from regate.rego.errors import RegoError
from regate.rego.values import Object, equal


def mutate(judgement: Judgement, mutators: Sequence[Mutator], checks: Sequence[Check]) -> Verdict:
    original = judgement.request.object
    if _settle(judgement, mutators):
        settled = judgement.request.object
        applied: list[Object] = []
        for check in checks:
            judgement.is_lenient = check.is_lenient
            history = {"originalObject": original, "earlierPatches": applied}
            applied = [*applied, *_patch(judgement, check, history)]
        if judgement.request.object is not settled:
            _settle(judgement, mutators)
    verdict = judgement.verdict()
    verdict.object = judgement.request.object if verdict.allowed else original
    verdict.patch = patch_between(original, verdict.object)
    return verdict


def _settle(judgement: Judgement, mutators: Sequence[Mutator]) -> bool:
    """Repeats the mutators until a round changes nothing. False if that cannot be done."""
    changing: list[Mutator] = []
    # Each round can let one more mutator match.
    for _ in range(len(mutators) + 1):
        start, changing = judgement.request.object, []
        for mutator in mutators:
            before = judgement.request
            try:
                judgement.options()
                if mutator.matches(before, judgement.namespace):
                    mutated = mutator.apply(before)
                    if mutated is not before.object and not spoils_update(before, mutated):
                        judgement.request = before.with_object(mutated)
            except RegoError as error:
                _refuse(judgement, mutator, judgement.describe(error))
                return False
            if judgement.request is not before:
                changing.append(mutator)
        if not changing or equal(start, judgement.request.object):
            return True
    for mutator in changing:
        _refuse(judgement, mutator, "the mutators keep changing each other's work")
    return False


def _refuse(judgement: Judgement, mutator: Mutator, reason: str) -> None:
    message = f"could not be applied: {reason}"
    judgement.violations.append(
        Violation(
            constraint=mutator.name, kind=mutator.kind, action="deny", message=message, failure=True
        )
    )


def _patch(judgement: Judgement, check: Check, history: Object) -> list[Object]:
    """Applies a check's `patch`, and returns its operations."""
    rules = check.rules
    if not (rules and rules.mutate) or check.actions == ("dryrun",):
        return []
    try:
        if judgement.matches(check.tests):
            policy, input = judgement.subject(check, rules)
            outputs = judgement.evaluate(rules, rules.mutate, policy, input | {"mutation": history})
            judgement.record(check, outputs)
            if operations := outputs.get("patch"):
                patched = apply_patch(judgement.request.object, operations)
                if type(patched) is not dict:
                    raise CheckError("its `patch` replaces the object with something else")
                if not spoils_update(judgement.request, patched):
                    judgement.request = judgement.request.with_object(patched)
                    return list(operations)
    except RegoError as error:
        judgement.fail(check, error)
    return []

"""Runs the mutators and the templates' patches over a request's object."""

from collections.abc import Iterator, Sequence

from regate.admission.model.errors import CheckError
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.mutation import Mutator
from regate.admission.mutation.placeholders import Placeholder, filled, placeholders_in
from regate.admission.mutation.updates import spoils_update
from regate.admission.review.judging import Check, Judgement
from regate.compat.json_pointer import escape_key
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.values import UNDEFINED, Object, Value, equal, json_patch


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
    verdict.patch = list(_changes(original, verdict.object, ""))
    return verdict


def _settle(judgement: Judgement, mutators: Sequence[Mutator]) -> bool:
    """Repeats the mutators until a round changes nothing. False if that cannot be done."""
    changing: list[Mutator] = []
    has_placeholders = False
    # One mutator's change can make another match, so each may need a round of its own.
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
                judgement.violations.append(
                    _failure(mutator.kind, mutator.name, judgement.describe(error))
                )
                return False
            if judgement.request is not before:
                changing.append(mutator)
                has_placeholders |= mutator.external_data is not None
        if not changing or equal(start, judgement.request.object):
            return not has_placeholders or _fill(judgement)
    reason = "the mutators keep changing each other's work"
    judgement.violations += (_failure(each.kind, each.name, reason) for each in changing)
    return False


def _fill(judgement: Judgement) -> bool:
    """Asks each Provider once, for all its placeholders. False if that denies the request."""
    by_provider: dict[str, list[Placeholder]] = {}
    for each in dict.fromkeys(placeholders_in(judgement.request.object)):
        by_provider.setdefault(each.source.provider, []).append(each)
    texts: dict[Placeholder, str] = {}
    failures: dict[tuple[tuple[str, str], str], bool] = {}  # whether each denies
    for provider, waiting in by_provider.items():
        result = _ask(judgement, provider, [*dict.fromkeys(each.key for each in waiting)])
        for each in waiting:
            try:
                texts[each] = each.value_in(result)
            except CheckError as error:
                texts[each] = each.fallback
                failures[each.mutator, error.message] = each.source.failure_policy == "Fail"
    for (mutator, reason), denies in failures.items():
        (judgement.violations.append if denies else judgement.ignore)(_failure(*mutator, reason))
    judgement.request = judgement.request.with_object(filled(judgement.request.object, texts))
    return not any(failures.values())


def _ask(judgement: Judgement, provider: str, keys: list[str]) -> Object:
    try:
        with judgement.wait(options := judgement.options()):
            return judgement.inquiry.for_mutation(provider, keys, options)
    except RegoError as error:
        return {"responses": [], "errors": [], "system_error": judgement.describe(error)}


def _failure(kind: str, name: str, reason: str) -> Violation:
    message = f"could not be applied: {reason}"
    return Violation(constraint=name, kind=kind, action="deny", message=message, failure=True)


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
                patched = _patched(judgement.request.object, operations)
                if type(patched) is not dict:
                    raise CheckError("its `patch` replaces the object with something else")
                if not spoils_update(judgement.request, patched):
                    judgement.request = judgement.request.with_object(patched)
                    return list(operations)
    except RegoError as error:
        judgement.fail(check, error)
    return []


def _patched(document: Value, operations: Value) -> Value:
    if type(operations) is not list or any(type(each) is not dict for each in operations):
        raise CheckError("its `patch` must be a list of JSON Patch operations")
    try:
        patched = json_patch.patch(document, operations)
    except BuiltinError as error:
        raise CheckError(f"its `patch` does not apply: {error}") from None
    if patched is UNDEFINED:
        raise CheckError("its `patch` does not apply")
    return patched


def _changes(old: Value, new: Value, pointer: str) -> Iterator[Object]:
    """The JSON Patch that turns `old` into `new`."""
    if old is new:
        return
    if type(old) is dict and type(new) is dict:
        for key in old | new:
            path = f"{pointer}/{escape_key(key)}"
            if key not in new:
                yield {"op": "remove", "path": path}
            elif key not in old:
                yield {"op": "add", "path": path, "value": new[key]}
            else:
                yield from _changes(old[key], new[key], path)
    elif type(old) is list and type(new) is list and len(old) <= len(new):
        for index, item in enumerate(new):
            if index < len(old):
                yield from _changes(old[index], item, f"{pointer}/{index}")
            else:
                yield {"op": "add", "path": f"{pointer}/{index}", "value": item}
    elif not equal(old, new):
        yield {"op": "replace", "path": pointer, "value": new}

"""Explains a logged decision, with the time and the results of built-ins that it had.

The decision is first replayed with each masked value hidden. Only if it does not need one is it
traced, so no reason ever rests on a mask.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from regate.admission import InventorySource, MalformedReviewError, Verdict
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.requests import Request
from regate.admission.model.verdicts import Violation
from regate.admission.review.kinds import ADMISSION_PATHS, MUTATE, REVIEW_KINDS
from regate.rego.builtins import Builtin
from regate.rego.errors import ForeignValueError, RegoError
from regate.rego.explain.explanation import Explanation, Note, Reason, chains
from regate.rego.explain.stand_ins import DOUBT_NOTE
from regate.rego.explain.wording import brief, clip, counted
from regate.rego.runtime.context import Options
from regate.rego.syntax.nodes import Module
from regate.rego.values import UNDEFINED, Value
from regate.replay.calls import OF_THE_CLOCK
from regate.replay.credentials import is_settled
from regate.replay.directions import allows
from regate.replay.errors import UnrecordedCallError, UnreliableError
from regate.replay.filters import breadth, is_filter, unknowns_of
from regate.replay.masked_values import OPAQUE, Masked
from regate.replay.outcomes import Failure, same_outcome, was_strict
from regate.replay.replayer import QUERIES, Replayer, as_reference, logged_outcome, path_of
from regate.telemetry.log.records import CALLS, Record

_STAND_IN = re.compile(r"\[masked(:\d+)?\]")
_MOST_CONSTRAINTS = 12
_VERBS = {"deny": "denies", "warn": "warns", "dryrun": "would deny", "waived": "is waived"}
_RECORD_THEM = "A server logs the results of built-ins with --decision-log-builtins."
_REFUSED_TOKEN = (
    "A token did not verify. It is masked, so the log cannot tell whether the fault was in its "
    "form, its signature, its times or its claims, or in the policy's key."
)


@dataclass(slots=True)
class Explained:
    """`caveats` say where the explanation may differ from what happened, or why there is none."""

    caveats: list[str] = field(default_factory=list)
    lack: UnreliableError | None = None  # why there is no outcome
    outcome: Any = UNDEFINED  # of this policy. It counts only beside an explanation
    explanation: Explanation | None = None
    modules: Sequence[Module] = ()  # that its reasons point into


class RecordExplainer(Replayer):
    """Takes one record at a time. It makes no network call."""

    cluster: InventorySource | None = None  # if there is one to read, in place of the past one

    def explain_logged(self, record: Record, *, is_same_policy: bool | None = None) -> Explained:
        """Why the record's decision came out as it did. Raises `RecordError`.

        A server knows `is_same_policy` better than the record's revisions tell it.
        """
        explained = self.explain_request(record)
        caveats = (
            [] if is_same_policy else [*self._other_revisions(record, is_same_policy is False)]
        )
        try:
            logged = logged_outcome(record)
            is_comparable = explained.explanation and not record.hidden("result")
            if is_comparable and not same_outcome(logged, explained.outcome):
                caveats.append(
                    "This policy decides otherwise than the log says. The reasons are those of its "
                    "own answer, and not of the logged one."
                )
        except UnreliableError:
            caveats.append("The decision was cut off. This is a new attempt at it.")
        explained.caveats[:0] = caveats
        is_unrecorded = (
            isinstance(explained.lack, UnrecordedCallError) and CALLS not in record.fields
        )
        explained.caveats += [_RECORD_THEM] * (is_unrecorded and is_same_policy is None)
        return explained

    def explain_request(self, record: Record) -> Explained:
        """How this policy decides the record's request, and why. Raises `RecordError`."""
        path, options = path_of(record), self._lenient
        with suppress(UnreliableError):
            options = self._strict if was_strict(logged_outcome(record)) else options
        masks = self._take(record)
        try:
            if is_filter(record):
                return _explain_filter(record, self._filter(record, path))
            outcome = self._settled(record.fields, path, options)
        except UnreliableError as error:
            return Explained(
                [f"No reasons can be given: {error}."], lack=error.with_traceback(None)
            )
        input = Masked(record.fields, "input", masks.get("input", [])).readable()
        gaps = _Gaps(self._policy.setup.builtins, options, has_masks=bool(masks))
        try:
            if type(outcome) is Failure and path in (QUERIES, *ADMISSION_PATHS):
                explained = _unexplained(outcome)
            elif path in ADMISSION_PATHS:
                explained = self._explain_review(path, input, outcome, options, gaps)
            elif path == QUERIES:
                summary = f"the query has {counted(len(outcome), 'solution')}"
                explained = Explained(["Only a rule has reasons, and this is an ad hoc query."])
                explained.explanation = Explanation(outcome, summary)
            else:
                explained = self._explain_rule(as_reference(record, path), input, outcome, gaps)
        except (UnreliableError, ForeignValueError, MalformedReviewError, RegoError):
            explained = _unexplained(outcome)
        explained.outcome = outcome
        explained.caveats += [_REFUSED_TOKEN] * gaps.met_refused_token
        return explained

    def _inventory(self) -> InventorySource:
        return self.cluster or super()._inventory()

    def _other_revisions(self, record: Record, has_changed: bool) -> Iterator[str]:
        """By revision alone, since a bundle's name is the path by which it was given."""
        logged = record.fields.get("bundles")
        entries = logged.values() if type(logged) is dict else [record.fields]
        stated = [each.get("revision") for each in entries if type(each) is dict]
        decided = sorted(each for each in stated if type(each) is str and each)
        given = sorted(each.revision for each in self.snapshot.bundles)
        if has_changed and decided == given:
            yield "The policy or its data has changed since this decision."
        elif not decided:
            yield "The log names no revision, so this may not be the policy that decided."
        elif decided != given:
            was, now = (clip(", ".join(each), 160) for each in (decided, given))
            yield (
                f"This is not the revision that decided. That was {was}, and this is "
                f"{now or 'no bundle'}."
            )

    def _explain_rule(self, path: str, input: Value, outcome: Any, gaps: "_Gaps") -> Explained:
        try:
            explanation = self._policy.explain(path, input, options=gaps.options, stand_ins=gaps)
        except RegoError as error:
            if type(outcome) is not Failure:
                raise
            explanation = _failure(error)
        if type(outcome) is not Failure and not same_outcome(outcome, explanation.result):
            return _unexplained(outcome)
        if type(outcome) is dict and allows(path, outcome) is False:
            _blame_nearest_miss(explanation.reasons)
        return Explained(explanation=explanation, modules=self._policy.setup.modules)

    def _explain_review(
        self, path: str, review: Value, outcome: Any, options: Options, gaps: "_Gaps"
    ) -> Explained:
        kind, policy, inventory = REVIEW_KINDS[path], self.snapshot.admission, self._inventory()
        request = kind.parse(review)
        verdict = kind.judge(policy, request, inventory, options)
        found = [*verdict.violations, *verdict.ignored, *verdict.waived]
        found.sort(key=lambda each: each.action != "deny")
        by_constraint: dict[tuple[str, str], list[Violation]] = {}
        for violation in found:
            by_constraint.setdefault((violation.kind, violation.constraint), []).append(violation)
        constraints = {(each.kind, each.name): each for each in policy.constraints}
        if verdict.allowed and path != MUTATE:  # then the question is why none of these objected
            for key, each in constraints.items():
                covers = each.match.covers_kind(request.kind.group, request.kind.kind)
                if covers and each.actions[EnforcementPoint.WEBHOOK]:
                    by_constraint.setdefault(key, [])
        reasons, modules = list[Reason](), list[Module]()
        for key, violations in list(by_constraint.items())[:_MOST_CONSTRAINTS]:
            constraint = constraints.get(key)
            reasons.append(reason := _constraint_reason(key, constraint, violations, verdict))
            is_traceable = path != MUTATE and not any(x.failure or x.implied_by for x in violations)
            if constraint and constraint.template.rules and is_traceable:
                modules += constraint.template.rules.policy.setup.modules
                self._trace(reason, constraint, request, inventory, gaps, objects=bool(violations))
        remarks = [f"It patches {step['path']}." for step in verdict.patch]
        if (more := len(by_constraint) - _MOST_CONSTRAINTS) > 0:
            remarks.append(f"The reasons leave out {counted(more, 'more constraint')}.")
        explanation = Explanation(outcome, _review_summary(request, verdict), reasons, remarks)
        return Explained(explanation=explanation, modules=modules)

    def _trace(
        self,
        reason: Reason,
        constraint: Constraint,
        request: Request,
        inventory: InventorySource,
        gaps: "_Gaps",
        *,
        objects: bool,
    ) -> None:
        with suppress(UnreliableError, RegoError):  # one that did not match may need anything
            explanation = self.snapshot.admission.explain(
                request, constraint, inventory, gaps.options, stand_ins=gaps
            )
            if bool(explanation.result) == objects:
                reason.reasons = explanation.reasons
            elif not objects:
                reason.detail = "does not apply: its match or a Config leaves this request out"
        for chain in () if objects else chains(reason.reasons):
            # What is odd about a constraint that found nothing is no cause of the answer.
            chain[-1].notes = [note._replace(suspect=False) for note in chain[-1].notes]


class _Gaps:
    """The `StandIns` of one record, and `options` under which a trace passes over them."""

    def __init__(
        self, builtins: Mapping[str, Builtin], options: Options, *, has_masks: bool
    ) -> None:
        self._builtins = builtins
        self._has_masks, self._replayed = has_masks, options.around_nondeterministic
        self._unrecorded = list[tuple[str, list[Value]]]()
        self.met_refused_token = False
        self.options = replace(options, around_nondeterministic=self._answer)

    def occur_in(self, text: str) -> bool:
        return self._has_masks and _STAND_IN.search(text) is not None

    def spoils(self, builtin: str, operands: Sequence[Value]) -> bool:
        if builtin not in self._builtins or is_settled(builtin, operands):
            return False
        if self._builtins[builtin].nondeterministic:
            return (builtin, list(operands)) in self._unrecorded
        if self._are_masked(operands):
            return True
        if not self._has_masks:
            return False
        if builtin == "internal.member_2" and type(items := operands[1]) in (dict, list):
            members = items.values() if type(items) is dict else items
            if operands[0] not in members:
                return any(self._may_equal(operands[0], each) for each in members)
        is_comparison = builtin in ("equal", "neq")
        return is_comparison and operands[0] != operands[1] and self._may_equal(*operands)

    def _may_equal(self, one: Value, other: Value) -> bool:
        if type(one) is dict and type(other) is dict and one.keys() == other.keys():
            return all(self._may_equal(each, other[key]) for key, each in one.items())
        if type(one) is list and type(other) is list and len(one) == len(other):
            return all(map(self._may_equal, one, other))
        return bool(one == other) or self._are_masked((one, other))

    def hides_truth(self, value: Value) -> bool:
        return self._has_masks and value == OPAQUE

    def _are_masked(self, operands: Sequence[Value]) -> bool:
        return any(type(each) is str and self.occur_in(each) for each in operands)

    def _answer(self, name: str, operands: Sequence[Value], call: Callable[[], Value]) -> Value:
        def never() -> Value:
            raise UnrecordedCallError(name)

        assert self._replayed
        is_masked = name in OF_THE_CLOCK and self._are_masked(operands)
        try:
            result = self._replayed(name, operands, never if is_masked else call)
        except UnreliableError:
            self._unrecorded.append((name, list(operands)))
            return UNDEFINED
        if is_masked and name == "io.jwt.decode_verify":
            self.met_refused_token |= result is UNDEFINED or result[:1] == [False]
        return result


def _blame_nearest_miss(reasons: Sequence[Reason]) -> None:
    """To Rego, a gateway's `{"allowed": false}` is a value like any other, and so has no cause."""
    misses = [x for x in reasons if not (x.held or DOUBT_NOTE in x.notes)]
    # Of an `else` chain, the last branch counts, unless its reasons were told under an earlier one.
    misses.sort(
        key=lambda x: (not (x.reasons or x.values or x.notes), x.has_else, -x.row * x.has_else)
    )
    if misses and len({each.rule for each in reasons}) == 1:
        misses[0].decisive = True


def _explain_filter(record: Record, outcome: Any) -> Explained:
    if type(outcome) is Failure:
        return replace(_unexplained(outcome), outcome=outcome)
    rows = ("no", "some", "all")[breadth(outcome)]
    summary = f"the filter allows {rows} rows of {clip(unknowns_of(record), 100)}"
    remark = "A filter has no reasons. To see why a row is allowed or not, put it in the input."
    return Explained(outcome=outcome, explanation=Explanation(outcome, summary, remarks=[remark]))


def _unexplained(outcome: Any) -> Explained:
    if type(outcome) is Failure:
        return Explained(explanation=Explanation(UNDEFINED, f"it fails: {outcome.message}"))
    caveat = "No reasons can be given: tracing needs more than the decision did, or than was kept."
    explanation = Explanation(outcome, f"the result is {brief(outcome)}")
    return Explained([caveat], explanation=explanation)


def _failure(error: RegoError) -> Explanation:
    reasons = []
    if at := error.location:
        notes = [Note("error", error.hint)] if error.hint else []
        reasons.append(Reason(at.file, at.row, False, expression=at.line.strip(), notes=notes))
    return Explanation(UNDEFINED, f"it fails: {error.code}: {error.message}", reasons)


def _constraint_reason(
    key: tuple[str, str],
    constraint: Constraint | None,
    violations: Sequence[Violation],
    verdict: Verdict,
) -> Reason:
    file, row = (constraint.resource.file, constraint.resource.line) if constraint else ("", 0)
    reason = Reason(file, row, True, " ".join(key).strip())
    if not violations:
        reason.detail = "finds nothing"
        return reason
    first, (message, *others) = violations[0], dict.fromkeys(x.message for x in violations)
    verb = "fails open" if first in verdict.ignored else _VERBS.get(first.action, first.action)
    reason.detail, reason.notes = f"{verb}: {message}", [Note("item", text) for text in others]
    reason.decisive = verb == _VERBS["deny"]
    return reason


def _review_summary(request: Request, verdict: Verdict) -> str:
    name = "/".join(filter(None, [request.namespace, request.name]))
    subject = " ".join(filter(None, [request.operation, request.kind.kind, name]))
    if verdict.allowed:
        return f"{subject} is admitted" + ", with a patch" * bool(verdict.patch)
    names = dict.fromkeys(each.constraint for each in verdict.violations if each.action == "deny")
    return f"{subject} is denied by {', '.join(names)}"

"""One review in progress: its clock, its one version of the inventory, and what it has found."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from time import monotonic
from typing import Any, TypeAlias

from regate.admission.model.audit_annotations import key_complaint
from regate.admission.model.constraints import Action, Constraint, EnforcementPoint
from regate.admission.model.errors import CheckError, InventoryError
from regate.admission.model.exceptions import WAIVED, Exceptions, PolicyException
from regate.admission.model.external_data import Inquiry, Providers
from regate.admission.model.host_calls import HostCalls
from regate.admission.model.inventory import Inventory, InventorySource
from regate.admission.model.matching import Test
from regate.admission.model.requests import Request
from regate.admission.model.rules import Entrypoint, Rules
from regate.admission.model.validations import constraint_values, request_values
from regate.admission.model.verdicts import Verdict, Violation
from regate.admission.model.waiting import Wait
from regate.kube.objects import object_at
from regate.policy import Policy
from regate.rego.errors import EVAL_CANCEL_ERROR, OverBudgetError, RegoError
from regate.rego.runtime.context import Options
from regate.rego.values import UNDEFINED, Object, Undefined
from regate.rego.values.json_text import json_text

IGNORED_FAILURES = "ignored-failures"  # an audit annotation

# A review that runs out of time must still answer before its caller gives up.
_USABLE_SHARE = 0.95
# Waits for the network end after this share of the time, so that the rules can still finish.
_WAITING_SHARE = 0.85
# A check that cannot deny by timing out gets this share of the time left, to leave the next some.
_LENIENT_SHARE = 0.85
# The time left is computed again only after this many seconds, as a new `Options` is costly.
_CLOCK_GRAIN = 0.001
Outputs: TypeAlias = dict[str, Any]  # plain JSON, by the name of the rule


class Check:
    """A constraint at one enforcement point. An `action` takes the place of its own."""

    __slots__ = ("about", "actions", "constraint", "is_lenient", "parameters", "rules", "tests")

    def __init__(
        self,
        constraint: Constraint,
        point: EnforcementPoint,
        tests: Sequence[Test],
        action: Action | None = None,
    ) -> None:
        self.constraint = constraint
        self.actions = (action,) if action else constraint.actions[point]
        # Whether a request can pass although this check ran out of time.
        self.is_lenient = constraint.failure_policy == "Ignore" or "deny" not in self.actions
        self.tests = tests
        self.parameters = constraint.parameters
        self.rules = constraint.template.rules
        self.about = {
            "kind": constraint.kind,
            "name": constraint.name,
            "failurePolicy": constraint.failure_policy,
            "enforcementActions": list(self.actions),
            "enforcementPoint": point.value,
        }

    def violation(
        self, action: str, message: str, details: Any, failure: bool = False
    ) -> Violation:
        return Violation(
            constraint=self.constraint.name,
            kind=self.constraint.kind,
            action=action,
            message=message,
            details=details,
            failure=failure,
        )


class Judgement:
    _root: "Judgement | None" = None  # that of the request, if this one is of a generated object

    def __init__(
        self,
        request: Request,
        source: InventorySource,
        options: Options,
        providers: Providers,
        exceptions: Exceptions,
    ) -> None:
        self.request = request
        self.violations: list[Violation] = []
        self._warnings: list[Violation] = []
        self._ignored: list[Violation] = []
        self._waived: list[Violation] = []
        self._annotations: dict[str, str] = {}
        self.is_lenient = False  # whether the current check is
        self._source = source
        self._providers, self._exceptions = providers, exceptions
        self._inventory: Inventory | None = None
        self._namespace: Object | RegoError | Undefined | None = UNDEFINED
        self._limits = self._options = options
        self._started = monotonic()
        # An inline run ends long before its time limit, so it can start with the caller's options.
        self._stale_at = 0.0 if options.inline_budget is None else self._started + _CLOCK_GRAIN

    def about(self, request: Request) -> "Judgement":
        """A judgement of another object, under the same clock and with the same inventory."""
        other = Judgement(request, self._source, self._limits, self._providers, self._exceptions)
        other._started, other._stale_at, other._root = self._started, 0.0, self
        return other

    def carry_over(self, mutation: Verdict, action: Action | None) -> None:
        """Takes over the failures of mutating its object."""
        self.violations += (replace(e, action=action or e.action) for e in mutation.violations)
        for each in mutation.ignored:
            self.ignore(each)

    def absorb(self, other: "Judgement", expansion: str) -> None:
        """Takes over what was found in an object that this ExpansionTemplate generated."""
        other._apply_exceptions()
        for own, theirs in (
            (self.violations, other.violations),
            (self._warnings, other._warnings),
            (self._ignored, other._ignored),
            (self._waived, other._waived),
        ):
            for each in theirs:
                message = f"[Implied by {expansion}] {each.message}"
                implied = replace(each, message=message, implied_by=expansion)
                if not (each.failure and implied in own):  # it can fail to mutate, and to judge
                    own.append(implied)
        for key, text in other._annotations.items():
            self._annotate(key, text)

    def options(self) -> Options:
        """The caller's options, with the time that is left."""
        now = monotonic()
        if now > self._stale_at:
            elapsed, budget = now - self._started, self._limits.inline_budget
            if budget is not None and elapsed > budget:
                raise OverBudgetError
            left = self._limits.timeout * _USABLE_SHARE - elapsed
            if left <= 0:
                raise RegoError(EVAL_CANCEL_ERROR, "out of time")
            self._options = replace(self._limits, timeout=left)
            self._stale_at = now + _CLOCK_GRAIN
        if self.is_lenient:
            return replace(self._options, timeout=self._options.timeout * _LENIENT_SHARE)
        return self._options

    def wait(self, options: Options) -> Wait:
        """The limit on waits for the network, in a step that has these options."""
        latest = self._started + self._limits.timeout * _WAITING_SHARE
        return Wait(min(latest, monotonic() + options.timeout * _WAITING_SHARE))

    @cached_property
    def inquiry(self) -> Inquiry:
        return self._root.inquiry if self._root else Inquiry(self._providers)

    @cached_property
    def host_calls(self) -> HostCalls:
        # A generated object may name another namespace, whose Secrets are not its author's.
        if self._root:
            return self._root.host_calls
        host, seconds = self._providers.host, self._limits.timeout
        return HostCalls(host, self._source, self.request.namespace, seconds)

    def namespace(self) -> Object | None:
        """The request's Namespace, asked for at most once."""
        if self._root and self._root.request.namespace == self.request.namespace:
            return self._root.namespace()
        if self._namespace is UNDEFINED:
            try:
                name = self.request.namespace
                self._namespace = self._source.namespace(name, self.options()) if name else None
            except InventoryError as error:
                self._namespace = error
        if isinstance(self._namespace, RegoError):
            raise self._namespace
        return self._namespace

    def matches(self, tests: Sequence[Test]) -> bool:
        for test in tests:  # noqa: SIM110 (a generator would double the cost)
            if not test(self.request, self.namespace):
                return False
        return True

    def judge(self, checks: Sequence[Check]) -> None:
        for check in checks:
            self.is_lenient = check.is_lenient
            try:
                if check.tests and not self.matches(check.tests):
                    continue
                if check.constraint.fault:
                    raise CheckError(check.constraint.fault)
                if (rules := check.rules) is None:
                    self._judge_by_cel(check)
                elif outputs := self._admission_outputs(check, rules):
                    self.record(check, self._confirmed(check, rules, outputs))
            except RegoError as error:
                self.fail(check, error)

    def _judge_by_cel(self, check: Check) -> None:
        constraint = check.constraint
        if (validator := constraint.template.validator) is None:
            raise CheckError("its template has no code")
        written, namespace = constraint.resource.value, None
        if validator.reads_namespace:
            namespace = self.namespace()
        values = self._cel_values | constraint_values(written, check.parameters, namespace)
        outcome = validator.judge(values, self._check_time)
        for message in outcome.violations:
            self.violations += [check.violation(each, message, {}) for each in check.actions]
        # The template's `failurePolicy` covers only these errors, and yields to the constraint's.
        is_lenient = validator.ignores_errors and not object_at(written, "spec").get(
            "failurePolicy"
        )
        for message in outcome.errors:
            if is_lenient:
                self.ignore(check.violation(check.actions[0], message, {}, True))
            else:
                self._record_failure(check, message, {})

    @cached_property
    def _cel_values(self) -> Object:
        return request_values(self.request)

    def _check_time(self) -> None:
        if job := self._limits.job:
            job.checkpoint()
        self.options()

    def subject(self, check: Check, rules: Rules) -> tuple[Policy, Object]:
        """What a check evaluates: its rules over the inventory, and their input."""
        policy, review = rules.policy, self.request.review
        if rules.reads_inventory:
            root = self._root or self
            self._inventory = root._inventory = root._inventory or self._source.current()
            if self._inventory.unlisted:
                self._inventory.require(check.constraint.template.sync)
            policy = self._inventory.bind(policy)
        if rules.reads_namespace:
            namespace = self.namespace()
            review = {key: value for key, value in review.items() if key != "_unstable"}
            review["namespaceObject"] = namespace
            if namespace is not None:
                review["_unstable"] = {"namespace": namespace}
        about = check.about | {"generated": True} if self.request.generated else check.about
        return policy, {"review": review, "parameters": check.parameters, "constraint": about}

    def evaluate(
        self, rules: Rules, entrypoint: Entrypoint | None, policy: Policy, input: Object
    ) -> Outputs:
        """The values of an entrypoint's rules or, with none, of `violation`."""
        options = self.options()
        if not rules.may_wait:
            return _outputs(rules, entrypoint, policy, input, options)
        failures: list[str] = []
        if rules.asks_providers:
            options = self.inquiry.answering(options, failures)
        with self.wait(options) as wait:
            if rules.calls_host:
                options = self.host_calls.answering(options, wait.until)
            outputs = _outputs(rules, entrypoint, policy, input, options)
        if wait.was_cut_short and not outputs.get("failure"):
            # The template saw only an undefined call, so the failure is reported for it.
            limit = f"the review's time limit of {self._limits.timeout:.3g} s"
            outputs["failure"] = [f"could not be checked: no answer came within {limit}"]
        if failures and not (outputs.get("violation") or outputs.get("failure")):
            # A template that overlooks `system_error` must not pass what nobody has checked.
            outputs["failure"] = [f"could not be checked: {failures[0]}"]
        return outputs

    def _admission_outputs(
        self, check: Check, rules: Rules, fresh: Inventory | None = None
    ) -> Outputs:
        policy, input = self.subject(check, rules)
        if fresh:
            policy = fresh.bind(rules.policy)
        failed = None
        if rules.admit:
            try:
                return self.evaluate(rules, rules.admit, policy, input)
            except RegoError as error:
                failed = error  # an error in another rule must not hide a violation
        outputs = self.evaluate(rules, None, policy, input)
        if failed:
            self.fail(check, failed)
        return outputs

    def _confirmed(self, check: Check, rules: Rules, outputs: Outputs) -> Outputs:
        """Judges again before a denial, if the template asks for a fresh inventory."""
        kinds = check.constraint.template.fresh_kinds
        if not (kinds and outputs.get("violation") and "deny" in check.actions):
            return outputs
        try:
            fresh = self._source.fresh(kinds, self.request.namespace, self.options())
            if fresh is not self._inventory:
                return self._admission_outputs(check, rules, fresh)
        except RegoError:
            pass  # the violation stands
        return outputs

    def record(self, check: Check, outputs: Outputs) -> None:
        for message, details in _messages_in(outputs, "violation"):
            self.violations += [check.violation(each, message, details) for each in check.actions]
        if outputs.keys() == {"violation"}:
            return
        for message, details in _messages_in(outputs, "failure"):
            self._record_failure(check, message, details)
        if check.actions != ("dryrun",):
            warnings = _messages_in(outputs, "warning")
            self._warnings += [check.violation("warn", *warning) for warning in warnings]
        for key, text in _annotations_in(outputs).items():
            self._annotate(key, text)
            if complaint := key_complaint(key):
                self._warnings.append(check.violation("warn", complaint, {}))

    def fail(self, check: Check, error: RegoError) -> None:
        message = f"could not be checked: {self.describe(error)}"
        self._record_failure(check, message, {}, counts=check.constraint.template.errors_count)

    def describe(self, error: RegoError) -> str:
        if error.code == EVAL_CANCEL_ERROR:
            return f"the review passed its time limit of {self._limits.timeout:.3g} s"
        return error.message if isinstance(error, CheckError | InventoryError) else error.summary()

    def _record_failure(
        self, check: Check, message: str, details: Any, *, counts: bool = False
    ) -> None:
        failures = [check.violation(each, message, details, True) for each in check.actions]
        if counts or check.constraint.failure_policy == "Fail":
            self.violations += failures
        else:
            self.ignore(failures[0])

    def ignore(self, failure: Violation) -> None:
        self._ignored.append(failure)
        self._annotate(IGNORED_FAILURES, str(failure))

    def _annotate(self, key: str, text: str) -> None:
        earlier = self._annotations.get(key, text)
        self._annotations[key] = text if earlier == text else f"{earlier}; {text}"

    def _apply_exceptions(self) -> None:
        """To what was found in its own object. They are asked only about a violation."""
        if not (self._exceptions.all and (self.violations or self._warnings)):
            return
        now = self._exceptions.now_ns(self._limits)
        expired: list[tuple[Violation, PolicyException]] = []
        matches = cache(lambda exception: exception.matches(self.request, self.namespace))

        def stands(violation: Violation) -> bool:
            named = self._exceptions.of(violation.kind, violation.constraint)
            matching = [] if violation.implied_by else list(filter(matches, named))
            if not (valid := [each for each in matching if not each.has_expired(now)]):
                expired.extend((violation, each) for each in matching)
            elif (waived := valid[0].waive(violation)) not in self._waived:
                self._waived.append(waived)
            return not valid

        self.violations = list(filter(stands, self.violations))
        self._warnings = list(filter(stands, self._warnings))
        for violation, each in expired:
            violation.message += f" (the exception {each.name} expired at {each.expires})"

    def verdict(self) -> Verdict:
        self._apply_exceptions()
        for text in dict.fromkeys(map(str, self._waived)) if self._waived else ():
            self._annotate(WAIVED, text)
        return Verdict(
            waived=self._waived,
            violations=self.violations,
            warnings=self._warnings,
            ignored=self._ignored,
            audit_annotations=self._annotations,
        )


def _outputs(
    rules: Rules, entrypoint: Entrypoint | None, policy: Policy, input: Object, options: Options
) -> Outputs:
    if entrypoint is None:
        found = policy.evaluate(rules.violation, input, options=options)
        return {"violation": found} if found else {}
    values = policy.evaluate(entrypoint.path, input, options=options)
    return {name: value[0] for name, value in zip(entrypoint.names, values, strict=True) if value}


def _messages_in(outputs: Outputs, rule: str) -> list[tuple[str, Any]]:
    """Each distinct message with its details. A member of any other shape still counts."""
    members = outputs.get(rule) or []
    if type(members) is not list:
        # `violation[x] if { ... }` makes an object. Its author still meant a violation.
        members = list(members) if type(members) is dict else [members]
    messages: list[tuple[str, Any]] = []
    for member in members:
        if type(member) is dict and type(member.get("msg")) is str:
            message = (member["msg"], member.get("details", {}))
            # Members of a set differ, but perhaps only in fields that are dropped here.
            if member.keys() <= {"msg", "details"} or message not in messages:
                messages.append(message)
        else:
            messages.append((member if type(member) is str else json_text(member), {}))
    return messages


def _annotations_in(outputs: Outputs) -> dict[str, str]:
    annotations = outputs.get("audit_annotations") or {}
    if type(annotations) is not dict or any(type(v) is not str for v in annotations.values()):
        raise CheckError("`audit_annotations` must be an object of strings")
    return annotations

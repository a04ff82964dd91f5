"""`AdmissionPolicy`: compiled templates, constraints and mutators, ready to judge."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from regate.admission.model.config import Config, Process, SyncRequirement
from regate.admission.model.constraints import Action, Constraint, EnforcementPoint
from regate.admission.model.errors import NO_ADMISSION_POLICY, CheckError
from regate.admission.model.exceptions import Exceptions, PolicyException
from regate.admission.model.expansions import Expansion, descendants
from regate.admission.model.external_data import Providers
from regate.admission.model.inventory import Inventory, InventorySource
from regate.admission.model.matching import Match
from regate.admission.model.providers import Provider
from regate.admission.model.requests import WRITES, Request
from regate.admission.model.rules import Toolchain
from regate.admission.model.selectors import Globs
from regate.admission.model.stored import CONSTRAINTS, Fault, StoredResource, is_policy
from regate.admission.model.templates import Template
from regate.admission.model.verdicts import Verdict
from regate.admission.model.waiting import limited
from regate.admission.mutation import Mutator
from regate.admission.review.expanding import Expander
from regate.admission.review.judging import Check, Judgement
from regate.admission.review.mutating import mutate
from regate.admission.review.vetting import Vetting
from regate.bundles.resources import Resource
from regate.kube.objects import GroupVersionKind
from regate.net import make_host
from regate.rego.errors import RegoError
from regate.rego.explain.explanation import Explanation
from regate.rego.runtime.context import Options
from regate.rego.values import Object

if TYPE_CHECKING:
    from regate.rego.explain.stand_ins import StandIns

_DEFAULT_OPTIONS = Options()
_BINDING = GroupVersionKind("", "v1", "Binding")
_IMAGE_POLICY = "ImagePolicy"
_REMEMBERED_KINDS = 4096


class AdmissionPolicy:
    """Immutable, and safe to share between threads. Make one with `compile_admission`."""

    def __init__(
        self,
        *,
        templates: Mapping[str, Template],
        constraints: Sequence[Constraint],
        mutators: Sequence[Mutator],
        configs: Sequence[Config],
        seeds: Sequence[Object],
        tools: Toolchain,
        warnings: Sequence[RegoError] = (),
        faults: Mapping[str, Fault] | None = None,
        expansions: Sequence[Expansion] = (),
        providers: Sequence[Provider] = (),
        exceptions: Sequence[PolicyException] = (),
    ) -> None:
        self.faults = faults or {}  # of a cluster's objects, by their uid
        self.vetting: Vetting | None = None
        self.warnings = tuple(warnings)  # of what was given, and does not act as in Gatekeeper
        self.templates = templates  # by kind, with the packs that are in use
        self.constraints = tuple(constraints)  # by kind, then name
        self.mutators = tuple(mutators)  # in the order in which they apply
        self.expansions = tuple(expansions)  # by name
        self.generates = descendants(expansions)  # by the kind of generator
        self._expansions = {
            kind: [each for each in expansions if kind in each.generators]
            for kind in self.generates
        }
        self.seeds = tuple(seeds)  # the bundles' other objects
        self.inventory = Inventory.of(seeds)
        self.tools = tools
        host = limited(tools.host or make_host())
        self.providers = Providers({each.name: each for each in providers}, host, tools.providers)
        self.exceptions = Exceptions(exceptions, host.clock_ns)
        self._has_image_policy = any(each.kind == _IMAGE_POLICY for each in constraints)
        declared = [each for config in configs for each in config.sync]
        declared += [each for template in templates.values() for each in template.sync]
        self.sync: tuple[SyncRequirement, ...] = tuple(dict.fromkeys(declared))
        self.excluded_namespaces: Mapping[Process, tuple[str, ...]] = {
            process: tuple(glob for c in configs for each, glob in c.excluded if each == process)
            for process in get_args(Process)
        }
        self._excluded = {p: Globs(globs) for p, globs in self.excluded_namespaces.items() if globs}
        self._checks = lru_cache(_REMEMBERED_KINDS)(
            lambda kind, point, action=None: tuple(_checks_of(constraints, kind, point, action))
        )
        self._mutators = lru_cache(_REMEMBERED_KINDS)(
            lambda kind: tuple(mutator for mutator in mutators if mutator.covers_kind(kind))
        )

    @property
    def owners(self) -> tuple[Constraint | Mutator, ...]:
        """All that has a `match`."""
        return (*self.constraints, *self.mutators)

    @property
    def resources(self) -> list[Resource]:
        """The objects that are in force, besides templates and configuration."""
        parts = (self.owners, self.expansions, self.providers.by_name.values(), self.exceptions.all)
        return [each.resource for part in parts for each in part]

    @property
    def is_empty(self) -> bool:
        return not (self.constraints or self.mutators)

    @property
    def reads_namespaces(self) -> bool:
        """Whether any review can need a Namespace object."""
        return any(
            each.match.namespace_selector or each.template.reads_namespace
            for each in self.constraints
        ) or any(
            x.match.namespace_selector
            for part in (self.mutators, self.exceptions.all)
            for x in part
        )

    def generators(self, match: Match) -> list[GroupVersionKind]:
        """The kinds that are expanded, in any number of steps, into one that `match` covers."""
        if match.source == "Original":
            return []
        return sorted(
            generator
            for generator, kinds in self.generates.items()
            if any(match.covers_kind(kind.group, kind.kind) for kind in kinds)
        )

    def fault_of(self, resource: StoredResource) -> str | None:
        """Why a cluster's object is not in force as it stands."""
        if fault := self.faults.get(resource.uid):
            return str(fault)
        is_constraint = resource.group == CONSTRAINTS
        template = self.templates.get(resource.kind) if is_constraint else None
        return template.fault if template else None

    def excludes(self, process: Process, namespace: str) -> bool:
        """Whether a `Config` keeps a process out of a namespace."""
        globs = self._excluded.get(process)
        return globs is not None and bool(namespace) and globs.match(namespace)

    def admit(
        self,
        request: Request,
        inventory: InventorySource | None = None,
        options: Options = _DEFAULT_OPTIONS,
        *,
        point: EnforcementPoint = EnforcementPoint.WEBHOOK,
    ) -> Verdict:
        """Judges a request, and what is generated from it, by every constraint that matches.

        `options.timeout` covers the whole review. A constraint that errors or runs out of time is
        a failure in the verdict. This raises `OverBudgetError` as `Policy` does, and a `RegoError`
        with the code `NO_ADMISSION_POLICY` if the policy is empty.
        """
        self._refuse_if_empty()
        if self.vetting and point is EnforcementPoint.WEBHOOK:
            if self.vetting.is_own_write(request):
                return Verdict()
            if is_policy(request.kind.group, request.kind.kind):
                findings = self.vetting.findings(request, self, options)
                verdict = self._admit(request, inventory, options, point)
                verdict.violations = [*findings, *verdict.violations]
                return verdict
        return self._admit(request, inventory, options, point)

    def _admit(
        self,
        request: Request,
        inventory: InventorySource | None,
        options: Options,
        point: EnforcementPoint,
    ) -> Verdict:
        process: Process = "audit" if point is EnforcementPoint.AUDIT else "webhook"
        if self._excluded and self.excludes(process, request.home):
            return Verdict()
        judgement = self._judgement(request, inventory, options)
        if request.kind in self._expansions:
            return Expander(
                self._expansions, self._mutators, lambda kind, act: self._checks(kind, point, act)
            ).judge(judgement)
        judgement.judge(self._checks(request.kind, point))
        return judgement.verdict()

    def admit_images(
        self, request: Request, inventory: InventorySource, options: Options
    ) -> Verdict:
        """By the ImagePolicy constraints alone, as the Pod of an ImageReview is made up."""
        if not (self._has_image_policy or self.tools.controlled):
            raise RegoError(NO_ADMISSION_POLICY, "no ImagePolicy constraint is loaded")
        judgement = self._judgement(request, inventory, options)
        if not self.excludes("webhook", request.home):
            checks = self._checks(request.kind, EnforcementPoint.WEBHOOK)
            judgement.judge([each for each in checks if each.constraint.kind == _IMAGE_POLICY])
        return judgement.verdict()

    def mutate(
        self,
        request: Request,
        inventory: InventorySource | None = None,
        options: Options = _DEFAULT_OPTIONS,
        *,
        point: EnforcementPoint = EnforcementPoint.WEBHOOK,
    ) -> Verdict:
        """Applies the mutators and the templates' `patch` rules. Raises as `admit` does.

        The verdict has a `patch` and an `object`. It denies only if something could not be applied.
        """
        self._refuse_if_empty()
        writes = request.operation in WRITES
        is_own = self.vetting and self.vetting.is_own_write(request)
        if not writes or is_own or self.excludes("mutation-webhook", request.home):
            return Verdict(object=request.object)
        judgement = self._judgement(request, inventory, options)
        return mutate(judgement, self._mutators(request.kind), self._checks(request.kind, point))

    def explain(
        self,
        request: Request,
        constraint: Constraint,
        inventory: InventorySource | None = None,
        options: Options = _DEFAULT_OPTIONS,
        *,
        point: EnforcementPoint = EnforcementPoint.WEBHOOK,
        stand_ins: "StandIns | None" = None,
    ) -> Explanation:
        """Why a constraint's `violation` is what it is for a request, whether it matches or not."""
        if (rules := constraint.template.rules) is None:
            raise CheckError("only Rego can be explained, and its template has none")
        judgement = self._judgement(request, inventory, options)
        policy, input = judgement.subject(Check(constraint, point, ()), rules)
        options = judgement.inquiry.answering(options, []) if rules.asks_providers else options
        if rules.calls_host:
            options = judgement.host_calls.answering(options, judgement.wait(options).until)
        return policy.explain(rules.violation, input, options=options, stand_ins=stand_ins)

    def _judgement(
        self, request: Request, inventory: InventorySource | None, options: Options
    ) -> Judgement:
        source = inventory or self.inventory
        return Judgement(request, source, options, self.providers, self.exceptions)

    def _refuse_if_empty(self) -> None:
        if not (self.constraints or self.mutators or self.tools.controlled):
            hint = "`opa build` leaves Kubernetes YAML out of a bundle: use `regate build`"
            raise RegoError(NO_ADMISSION_POLICY, "no constraint or mutator is loaded", None, hint)


def _checks_of(
    constraints: Sequence[Constraint],
    kind: GroupVersionKind,
    point: EnforcementPoint,
    action: Action | None,
) -> list[Check]:
    checks = []
    for constraint in (each for each in constraints if each.actions[point]):
        if constraint.fault and is_policy(kind.group, kind.kind):
            continue  # or nobody could mend it
        if kind == _BINDING and constraint.guards_pods:
            # A Binding updates a pod, and does not show its labels.
            match = replace(constraint.match, operations=(), label_selector=None)
            checks.append(Check(constraint, point, match.tests(), action))
        elif constraint.match.covers_kind(kind.group, kind.kind):
            checks.append(Check(constraint, point, constraint.tests_at(point), action))
    # Those that cannot deny for lack of time go last, so that they cannot use up the others'.
    return sorted(checks, key=lambda check: (check.is_lenient, "deny" not in check.actions))

"""One constraint's Rego as the variables and validations of a policy."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from regate.admission.export.catalogue import is_built_in
from regate.admission.export.cel import ANY_OBJECT, is_of
from regate.admission.export.reach import judged_kinds
from regate.admission.export.translation.expressions import (
    FALSE,
    NO_TEXT,
    TRUE,
    Expr,
    all_of,
    any_of,
    choice,
    code,
    negation,
)
from regate.admission.export.translation.generators import grouped, yields_of
from regate.admission.export.translation.layout import Layout
from regate.admission.export.translation.limits import Written, excess
from regate.admission.export.translation.messages import (
    first_message,
    format_sites,
    message_term,
    wording,
)
from regate.admission.export.translation.operands import KEYWORDS
from regate.admission.export.translation.review import FIELDS, NAMESPACE_FIELDS
from regate.admission.export.translation.translator import Translator
from regate.admission.export.waivers import VARIABLE
from regate.admission.model.constraints import Constraint, EnforcementPoint
from regate.admission.model.matching import Kinds
from regate.admission.model.rules import Rules
from regate.admission.model.validations import RESERVED_VARIABLES, Named, Validation
from regate.admission.review.judging import Check
from regate.rego.analysis.tree import Kind
from regate.rego.errors import RegoError
from regate.rego.location import Location
from regate.rego.partial import residual
from regate.rego.partial.residual import Constant, Residual, TooLargeError
from regate.rego.paths import as_reference
from regate.rego.runtime.context import Options

_MOST_KINDS = 32
_OPTIONS = Options(timeout=60)
_ANY_OBJECT = Named("anyObject", f"dyn({ANY_OBJECT})")
_NOTICES = ("warning", "audit_annotations")


class TranslationError(Exception):
    def __init__(self, reason: str, at: Location) -> None:
        super().__init__(f"{at.file}:{at.row}: {reason}")


class _TooLargeError(TranslationError):
    pass


@dataclass(frozen=True, slots=True)
class Translation:
    variables: list[Named]
    validations: list[Validation]
    left_out: list[str]  # the rules that could also warn or annotate


class _Denial(NamedTuple):
    name: str
    test: Expr
    message: Expr  # empty if CEL cannot build it
    fallback: str


def translate(constraint: Constraint, rules: Rules) -> Translation:
    """Raises `TranslationError`."""
    kinds = judged_kinds(constraint)
    try:
        return _Translating(constraint, rules).translation([None])
    except _TooLargeError:
        # Less is left of a policy for many kinds once the kind is known too.
        if len(kinds) > _MOST_KINDS or any("*" in pair for pair in kinds):
            raise
        return _Translating(constraint, rules).translation(list(dict.fromkeys(kinds)))


class _Translating:
    def __init__(self, constraint: Constraint, rules: Rules) -> None:
        self._constraint, self._rules = constraint, rules
        self._package = rules.policy.analysis.tree.root.descend(rules.package).children
        modules = rules.policy.setup.modules
        self._written = [rule for module in modules for rule in module.rules]
        own = (rule for each in modules if each.package == rules.package for rule in each.rules)
        self._start = next(rule.location for rule in own if rule.name == "violation")
        self._rule_names: dict[Location, str] = {}
        self._hints: dict[Expr, str] = {}
        is_typed = all(is_built_in(*pair) for pair in judged_kinds(constraint))
        self._translator = Translator(is_typed, self._note)

    def translation(self, kinds: Sequence[tuple[str, str] | None]) -> Translation:
        try:
            applies: dict[_Denial, list[tuple[str, str] | None]] = {}
            for kind in kinds:
                for denial in self._denials(kind):
                    applies.setdefault(denial, []).append(kind)
            denials = [
                denial._replace(test=all_of(any_of(*map(_is_kind, among)), denial.test))
                for denial, among in applies.items()
            ]
            left_out = [name for name in _NOTICES if any(self._may_give(name, k) for k in kinds)]
            return Translation(*self._within_limits(denials), left_out)
        except RegoError as error:  # a built-in has passed a limit on a constant
            raise self._refusal(error.message) from None
        except RecursionError:
            raise self._refusal("it is nested too deeply") from None

    def _denials(self, kind: tuple[str, str] | None) -> Iterator[_Denial]:
        constraint, translator = self._constraint, self._translator
        named = f"the constraint {constraint.kind} {constraint.name}"
        fails_closed = constraint.failure_policy == "Fail"
        errors_deny = fails_closed or constraint.template.errors_count
        has_failures = errors_deny and "failure" in self._package
        for rule in ("violation", "failure") if has_failures else ("violation",):
            found = self._members(rule, kind)
            conflicts = [(each, translator.formula(each.condition)) for each in found.conflicts]
            if errors_deny:
                is_sound = TRUE
                for each, test in conflicts:
                    text = f"{named} could not be checked: {each.message}"
                    yield from self._checked(
                        f"conflict_in_{self._rule_at(each.location)}", test, NO_TEXT, text
                    )
            else:
                is_sound = negation(any_of(*(test for _, test in conflicts)))
            solutions = found.solutions if rule == "violation" or fails_closed else ()
            for group in grouped(solutions, wording).values():
                first = yields_of(group)[0]
                sites = format_sites(message_term(first))
                # Of formats within formats, the outer is often a preamble, and the inner a name.
                name = self._rule_at(sites[len(sites) // 2]) if sites else rule
                test = all_of(is_sound, translator.reaches(group))
                given = [first] if type(message_term(first)) is Constant else group
                yield from self._checked(
                    name, test, first_message(translator, given), f"violates {named}"
                )

    def _checked(self, name: str, test: Expr, message: Expr, fallback: str) -> Iterator[_Denial]:
        if test.refusal:
            raise self._refusal(*test.refusal)
        if test != FALSE:
            yield _Denial(name, test, NO_TEXT if message.refusal else message, fallback)

    def _refusal(self, reason: str, at: Location | None = None) -> TranslationError:
        """What is at no line of the template is put at its first `violation`."""
        return TranslationError(reason, at if at and at.file else self._start)

    def _members(self, rule: str, kind: tuple[str, str] | None) -> Residual:
        if (node := self._package[rule]).kind not in (Kind.SET, Kind.OBJECT):
            at = node.written[0].location if node.written else None
            raise self._refusal(f"`{rule}` must be written with `contains`", at)
        return self._residual(f"_ = {as_reference(node.path)}[member]", kind)

    def _may_give(self, rule: str, kind: tuple[str, str] | None) -> bool:
        if rule not in self._package:
            return False
        node = self._package[rule]
        members = "" if node.kind is Kind.COMPLETE else "[_]"
        try:
            found = self._residual(f"_ = {as_reference(node.path)}{members}", kind)
        except TranslationError:
            return True
        return found.holds is not residual.FALSE or bool(found.conflicts)

    def _residual(self, query: str, kind: tuple[str, str] | None) -> Residual:
        check = Check(self._constraint, EnforcementPoint.VAP, ())
        # The policy stands in for the webhook, and so must decide as that does.
        about = check.about | {"enforcementPoint": EnforcementPoint.WEBHOOK.value}
        review = {"kind": {"group": kind[0], "kind": kind[1]}} if kind else {}
        fields = [*FIELDS, "kind.version" if kind else "kind"]
        fields += NAMESPACE_FIELDS if self._rules.reads_namespace else ()
        unknowns = ("data.inventory", *(f"input.review.{field}" for field in fields))
        input = {"review": review, "parameters": check.parameters, "constraint": about}
        try:
            return self._rules.policy.partial(query, input, unknowns=unknowns, options=_OPTIONS)
        except TooLargeError as error:
            raise _TooLargeError(error.message, self._start) from None
        except RegoError as error:
            raise self._refusal(error.message, error.location) from None

    def _note(self, expr: Expr, at: Location, name: str) -> None:
        if name or expr not in self._hints:
            self._hints[expr] = _identifier(name) if name else self._rule_at(at)

    def _rule_at(self, at: Location) -> str:
        if at not in self._rule_names:
            around = (
                rule.name
                for rule in self._written
                if rule.location.source is at.source
                and rule.location.start <= at.start < rule.location.end
            )
            self._rule_names[at] = _identifier(next(around, "value"))
        return self._rule_names[at]

    def _within_limits(self, denials: list[_Denial]) -> tuple[list[Named], list[Validation]]:
        """The largest messages give way first."""
        sizes = sorted({each.message.size for each in denials}, reverse=True)
        for largest in dict.fromkeys([*sizes[:1], *sizes[len(sizes) // 2 :][:1], 0]):
            kept = [
                e if e.message.size <= largest else e._replace(message=NO_TEXT) for e in denials
            ]
            try:
                variables, roots = self._written_out(kept)
            except OverflowError:
                reason = "it needs more CEL than a policy can hold"
                continue
            if not (reason := excess([*variables.values(), *roots])):
                named = [Named(name, each.text) for name, each in variables.items()]
                validations = [
                    Validation(
                        test.text, each.fallback, "" if message.expr == NO_TEXT else message.text
                    )
                    for each, test, message in zip(kept, roots[::2], roots[1::2], strict=True)
                ]
                return [_ANY_OBJECT, *named], validations or [Validation("true")]
        raise _TooLargeError(reason, self._start)

    def _written_out(self, denials: list[_Denial]) -> tuple[dict[str, Written], list[Written]]:
        """The variables. Then, for each denial, what must be true and the message."""
        layout, roots = Layout(self._hints, (*RESERVED_VARIABLES, VARIABLE)), []
        for each in denials:
            is_denied = layout.define(each.name, each.test)
            # The API server evaluates a message even if it allows the request.
            # It also refuses one whose type is `dyn`.
            built = choice(is_denied, code("string($)", each.message), NO_TEXT)
            message = built if each.message.parts else each.message
            roots += [negation(is_denied), message]
        return layout.write(roots)


def _identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)[:60]
    return name if name[:1].isalpha() and name not in KEYWORDS else f"the_{name}"


def _is_kind(kind: tuple[str, str] | None) -> Expr:
    if kind is None:
        return TRUE
    return Expr("text", (is_of(Kinds(api_groups=kind[:1], kinds=kind[1:])),))

"""Turns the frames of a traced decision into reasons, from the rule asked for down to the cause."""

from collections.abc import Iterator
from itertools import pairwise
from typing import cast

from msgspec.structs import replace

from regate.rego.analysis.terms import PRINT, is_root, local_names, written_name
from regate.rego.analysis.tree import Kind, RuleNode
from regate.rego.explain.conditions import (
    Condition,
    Evaluation,
    conditions_up_to,
    is_lifted,
    value_of,
    variables_at,
    written_owners,
)
from regate.rego.explain.documents import InputPaths
from regate.rego.explain.explanation import Note, Reason
from regate.rego.explain.findings import Inspector
from regate.rego.explain.stand_ins import DOUBT_NOTE, Doubts, StandIns
from regate.rego.explain.wording import argument, brief, clip, counted, listing, source, subscript
from regate.rego.location import Location
from regate.rego.syntax import nodes
from regate.rego.syntax.nodes import Interpolation
from regate.rego.syntax.tree import children
from regate.rego.tracing.records import Frame, Run, Step
from regate.rego.values import UNDEFINED, Value, from_key

_MOST_DEFINITIONS, _MOST_CONDITIONS, _DEEPEST = 50, 400, 40
_NOTHING: tuple[object, ...] = (0, [], {}, frozenset())
_MOST_TERMS, _MOST_VALUES = 6, 3


class Narrator:
    """Explains each evaluation of a rule once, up to a limit on size and on depth."""

    def __init__(self, root: RuleNode, stand_ins: StandIns | None = None) -> None:
        self._input_paths = InputPaths()
        self._inspector = Inspector(root, self._input_paths)
        self._doubts = Doubts(stand_ins, self._inspector) if stand_ins else None
        self.met_stand_ins = False
        self._told: set[Frame] = set()
        self._room = _MOST_CONDITIONS
        self._depth = 0
        self.is_complete = True

    def frame(self, frame: Frame, *, with_misses: bool = False) -> list[Reason]:
        """The definitions that held, or else where each failed, nearest miss first."""
        if frame in self._told:
            return []
        self._told.add(frame)
        held, missed = list[Reason](), list[tuple[str, nodes.Rule, Run | None]]()
        for name, rule in definitions(frame):
            runs = [(branch, frame.runs.get(branch)) for branch in rule.branches]
            for branch, run in runs:
                if run and run.solved and not rule.default:
                    held += self._solutions(name, rule, branch, run, frame.node.kind)
                    with_misses |= branch is not rule.branches[0]  # an `else`
                elif run and not run.solved:
                    missed.append((name, rule, run))
            if not (runs[0][1] or rule.default):
                missed.append((name, rule, None))
        if held:  # a definition with no run may not have been needed
            missed = [miss for miss in missed if with_misses and miss[2]]
        followed = {one[2] for one, other in pairwise(missed) if one[1] is other[1]}
        missed.sort(key=lambda miss: -miss[2].progress() if miss[2] else 1)
        self.is_complete &= len(missed) <= _MOST_DEFINITIONS
        misses = [
            self._miss(run, name) if run else _mismatch(name, rule)
            for name, rule, run in missed[:_MOST_DEFINITIONS]
        ]
        for reason, (*_, run) in zip(misses, missed, strict=False):
            reason.has_else = run in followed
        # A default such as `5` is a value like any other, where `false` is a failure.
        is_failure = not held and default_of(frame) in (None, "false")
        for reason in misses:
            reason.decisive &= is_failure
        misses.sort(key=lambda reason: -reason.nearness)
        # Where a set lacked a member, what it might have held comes before what it did.
        return misses + held if frame.node.kind is Kind.SET else held + misses

    def _solutions(
        self, name: str, rule: nodes.Rule, branch: nodes.Branch, run: Run, kind: Kind
    ) -> list[Reason]:
        reasons: dict[str, Reason] = {}
        for solution in run.solutions[: None if kind in (Kind.SET, Kind.OBJECT) else 1]:
            keys, gift = _outcome(rule, branch, solution)
            if keys + gift not in reasons and self._has_room():
                reason = _at(branch.location, held=True, rule=name + keys, detail=gift)
                reason.reasons = self._held(solution)
                reasons[keys + gift] = reason
        if kind in (Kind.SET, Kind.OBJECT) and run.solved > len(run.solutions) and reasons:
            text = f"this definition held {counted(run.solved, 'time')}"
            next(iter(reasons.values())).notes.append(Note("item", text))
        return list(reasons.values())

    def _held(self, solution: Step) -> list[Reason]:
        conditions = [each for each in conditions_up_to(solution) if not _prints(each)]
        reasons = [(each, self._condition([each])) for each in conditions if self._has_room()]
        _drop_repeated_values([reason for _, reason in reasons])
        # A part of the head is already in the value, unless there is more to say about it.
        return [r for each, r in reasons if not is_lifted(each.expr) or r.reasons or r.notes]

    def _miss(self, run: Run, name: str = "") -> Reason:
        nearest, *others = sorted(run.attempts, key=lambda step: -step.progress())
        *passed, failed = conditions_up_to(nearest)
        rivals = [conditions_up_to(step)[-1] for step in others if not nearest.frames]
        reason = self._condition([failed, *rivals], more=run.tried > len(run.attempts))
        if self._doubts and self._doubts.covers([*passed, failed]):
            self.met_stand_ins = True
            doubted = Reason(reason.file, reason.row, False, name, reason.expression, nearness=-1)
            doubted.notes.append(DOUBT_NOTE)
            return doubted
        reason.reasons += self._origins(failed, passed)
        owners = set(written_owners(nearest.site.body).values())
        total = sum(not is_lifted(owner) for owner in owners)
        details = [f"{run.tried:,} tries"] * (run.tried > 1)
        if is_lifted(failed.expr):
            details.insert(0, "in its value")
        elif total > 1:
            details.insert(0, f"condition {len(passed) + 1} of {total}")
        below = max((each.nearness for each in reason.reasons if each.decisive), default=0)
        reason.nearness = (len(passed) + below) / len(owners)
        reason.rule, reason.detail, reason.decisive = name, ", ".join(details), True
        return reason

    def _origins(self, failed: Condition, passed: list[Condition]) -> Iterator[Reason]:
        """The earlier conditions that computed its variables, if they have something to tell."""
        wanted = _names(failed)
        for condition in reversed(passed):
            binds = (name for evaluation in condition.evaluations for name in evaluation.binds)
            if wanted.isdisjoint(binds) or not self._has_room():
                continue
            wanted |= _names(condition)
            reason = self._condition([condition])
            if reason.reasons or any(note.suspect for note in reason.notes):
                reason.decisive = any(each.decisive for each in reason.reasons)
                yield reason

    def _condition(self, attempts: list[Condition], *, more: bool = False) -> Reason:
        condition = attempts[0]
        self._room -= 1
        reason = _at(condition.expr.location, held=condition.held)
        reason.expression = _expression(condition.expr)
        reason.notes = self._inspector.notes(condition)
        if not any(note.suspect for note in reason.notes):
            others = (note for each in attempts[1:] for note in self._inspector.notes(each))
            reason.notes += [note for note in others if note.suspect][:1]
        if not _takes_keys(condition):
            reason.values = _operand_values(attempts, self._input_paths, more=more)
        reason.minor = condition.is_assignment and not is_lifted(condition.expr)
        self._depth += 1
        for evaluation in condition.evaluations:
            self._follow(evaluation, condition, reason)
        self._depth -= 1
        return reason

    def _follow(self, evaluation: Evaluation, condition: Condition, reason: Reason) -> None:
        """Adds the reasons of the rules, functions and inner bodies that an expression used."""
        wants_none = condition.is_negation or _expects_nothing(condition)
        found: list[Reason] = []
        for frame in self._inspector.frames(evaluation):
            if self._has_room():
                told = self.frame(frame, with_misses=not (condition.held or wants_none))
                # A rule with no conditions, such as `limit := 5`, is already among the values.
                if (
                    not all(each.held and not each.reasons for each in told)
                    or condition.is_negation
                ):
                    found += told
        for closure in evaluation.terms or (evaluation.expr.form,):
            if not isinstance(closure, nodes.Every | nodes.NotBody | nodes.Comprehension):
                continue
            run = evaluation.step.runs.get(closure.body)
            if not run or isinstance(closure, Interpolation) or not self._has_room():
                continue
            if not run.solved:
                found.append(self._miss(run))
                if isinstance(closure, nodes.Every):
                    reason.notes.append(self._counterexample(closure, run, evaluation))
            elif isinstance(closure, nodes.NotBody):
                found += self._held(run.solutions[0])
        for each in found:
            each.decisive |= bool(each.held and each.rule) and wants_none and not condition.held
        reason.reasons += found

    def _counterexample(self, every: nodes.Every, run: Run, evaluation: Evaluation) -> Note:
        item = variables_at(run.attempts[0])[every.value.name]
        shown = self._input_paths.path_of(item, evaluation.step.context.input) or brief(item)
        return Note("item", f"it fails when {written_name(every.value.name)} is {shown}")

    def _has_room(self) -> bool:
        has_room = self._room > 0 and self._depth < _DEEPEST
        self.is_complete &= has_room
        return has_room


def definitions(frame: Frame) -> Iterator[tuple[str, nodes.Rule]]:
    """The definitions that the frame could run, each with the name that a reader knows it by."""
    for node in frame.node.rule_nodes():
        if node is frame.node or node.kind in (Kind.SET, Kind.OBJECT):
            for rule in node.rules:
                keys = [from_key(key) for key in node.path]
                below = keys[len(keys) - keys[::-1].index(rule.name) :]
                name = rule.name + "".join(map(subscript, below))
                if node.kind is Kind.FUNCTION:
                    name += f"({', '.join(map(argument, frame.args))})"
                yield name, rule


def default_of(frame: Frame) -> str | None:
    """The value of the default, if the rule fell back on it."""
    for rule in frame.node.rules:
        run = frame.runs.get(rule.branches[0]) if rule.default else None
        if run and run.solved:
            return brief(value_of(rule.branches[0].value, variables_at(run.solutions[0])))
    return None


def _outcome(rule: nodes.Rule, branch: nodes.Branch, solution: Step) -> tuple[str, str]:
    """The keys and the rest of a head, as in `[1]` and `is "a"`."""
    variables = variables_at(solution)
    keys = "".join(f"[{brief(value_of(key, variables))}]" for key in rule.path)
    value = value_of(branch.value, variables)
    if rule.contains:
        return keys, f"contains {brief(value, 140)}"
    return keys, "holds" if value is True else f"is {brief(value, 140)}"


def _drop_repeated_values(reasons: list[Reason]) -> None:
    """Removes from each assignment the values that an earlier line has already shown."""
    told = set[tuple[str, str]]()
    for reason in reasons:
        stated = list(reason.values.items())
        if reason.minor:
            reason.values = dict(pair for pair in stated if pair not in told)
        told.update(stated)


def _mismatch(name: str, rule: nodes.Rule) -> Reason:
    reason = _at(rule.head_location, held=False, rule=name, detail="its head does not match")
    reason.expression, reason.decisive = source(rule.head_location), True
    return reason


def _at(location: Location, *, held: bool, rule: str = "", detail: str = "") -> Reason:
    return Reason(location.file, location.row, held, rule, detail=detail)


def _expression(expr: nodes.Expr) -> str:
    text = source(expr.location)
    if expr.withs and text.endswith("..."):
        bare = source(replace(expr.location, end=expr.withs[0].location.start), 80)
        return clip(f"{bare.removesuffix(' with')} with ...", 90)
    return text


def _names(condition: Condition) -> set[str]:
    return local_names(*(evaluation.expr for evaluation in condition.evaluations))


def _takes_keys(condition: Condition) -> bool:
    calls = (call for evaluation in condition.evaluations for call in evaluation.calls)
    return any(call.name[:2] in (("io", "jwt"), ("crypto", "hmac")) for call in calls)


def _prints(condition: Condition) -> bool:
    return any(call.name == PRINT for call in condition.evaluations[-1].calls)


def _expects_nothing(condition: Condition) -> bool:
    """Whether it wants a collection to be empty, as `count(deny) == 0` does."""
    form = condition.expr.form
    if isinstance(form, nodes.Call) and form.name not in (("lt",), ("lte",)):
        return False
    return any(
        isinstance(part, nodes.Constant) and part.value in _NOTHING for part in children(form)
    )


def _operand_values(
    attempts: list[Condition], paths: InputPaths, *, more: bool = False
) -> dict[str, str]:
    """The values of each term, over several attempts at one condition and perhaps `more`."""
    found: dict[str, dict[str, None]] = {}
    for condition in attempts:
        for term, value in _values(condition):
            if value is not UNDEFINED and (term in found or len(found) < _MOST_TERMS):
                shown = paths.shown(value, condition.evaluations[-1].step.context.input)
                found.setdefault(term, {})[brief(value) if shown == term else shown] = None
    return {term: _in_turn(list(values), more) for term, values in found.items()}


def _in_turn(values: list[str], more: bool) -> str:
    if len(values) == 1:
        return values[0]
    shown = values[: 1 if len(values[0]) > 40 else _MOST_VALUES]
    return "in turn " + listing(shown, more=more or len(shown) < len(values))


def _values(condition: Condition) -> Iterator[tuple[str, Value]]:
    """Each variable, ref and call with its values, unless the source already tells them."""
    form, last = condition.expr.form, condition.evaluations[-1]
    sides = (form.left, form.right) if isinstance(form, nodes.Unify) else ()
    has_constant = any(isinstance(side, nodes.Constant) for side in sides)
    is_assignment = condition.is_assignment and not is_lifted(condition.expr)
    # The value of these is the constant on the other side, or that of the variable assigned.
    told = {side.location for side in sides if last.is_true and (has_constant or is_assignment)}
    told = told if last.expr is condition.expr else set()
    mocks = min((modifier.location.start for modifier in condition.expr.withs), default=None)
    for evaluation in condition.evaluations:
        if mocks is not None and evaluation.expr.location.start >= mocks:
            continue
        for term in evaluation.terms:
            for variable in _operands(term):
                if variable.name in evaluation.binds or variable.location not in told:
                    yield written_name(variable.name), evaluation.value(variable)
            if (
                term in evaluation.seen
                and term.location not in told
                and _is_telling(term, condition)
            ):
                earlier = () if evaluation.passed else evaluation.step.earlier
                yield from ((_label(term), value) for each, value in earlier if each is term)
                yield _label(term), evaluation.seen[term]


def _operands(term: nodes.Term) -> Iterator[nodes.Var]:
    """The named variables that a term uses whole."""
    if isinstance(term, nodes.Var):
        if term.name not in nodes.ROOTS and written_name(term.name) not in ("", "_"):
            yield term
    elif isinstance(
        term, nodes.Ref | nodes.Call | nodes.ArrayTerm | nodes.SetTerm | nodes.ObjectTerm
    ):
        for part in term.path if isinstance(term, nodes.Ref) else children(term):
            yield from _operands(cast(nodes.Term, part))


def _is_telling(term: nodes.Term, condition: Condition) -> bool:
    """Whether a term's value is worth showing. A whole condition's true or false is not."""
    last = condition.evaluations[-1]
    if term is condition.expr.form and type(last.seen.get(term)) is bool:
        return (
            isinstance(term, nodes.Ref) and last.seen[term] is False and not is_root(term, "data")
        )
    if term is condition.expr.form and last.binds:  # `deny[msg]`, where `msg` tells it
        return False
    return not isinstance(term, Interpolation)


def _label(term: nodes.Term) -> str:
    if isinstance(term, nodes.Ref) and term.path[-1].location.start < term.location.start:
        return f"{source(term.location, 40)}[_]"  # the domain of `some x in`
    return source(term.location, 50)

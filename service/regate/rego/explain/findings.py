"""What there is to say about one expression: the rules that it used, and what went wrong in it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from regate.compat.errors import CompatError
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import RuleNode
from regate.rego.explain import comparisons
from regate.rego.explain.documents import Gap, InputPaths, Place, Reading, data_place
from regate.rego.explain.gaps import describe_gap
from regate.rego.explain.moments import Condition, Moment
from regate.rego.explain.reasons import Note
from regate.rego.explain.wording import a_type, clip, source
from regate.rego.syntax.nodes import Call, Constant, Every, Ref, Term, Unify, Var
from regate.rego.tracing.records import Frame
from regate.rego.values import UNDEFINED, Value

_ORDERINGS = ("lt", "lte", "gt", "gte")
_NOT_TRAP = "The `not` fails too, since it does not cover its operands"


class Inspector:
    """Inspects the conditions of one decision."""

    def __init__(self, root: RuleNode, input_paths: InputPaths) -> None:
        self._root = root
        self._input_paths = input_paths

    def frames(self, moment: Moment) -> list[Frame]:
        """The functions that it called and the rules that it read."""
        reading = Reading(moment.step.context, moment.step.frames, list(moment.step.frames))
        for term in moment.terms:
            if is_root(term, "data"):
                reading.follow(*self._route(term, moment))
        return list(dict.fromkeys(reading.frames))

    def notes(self, condition: Condition) -> list[Note]:
        notes = [note for moment in condition.moments for note in self._notes(moment) if note]
        last = condition.moments[-1]
        if condition.expr.negated and not last.passed and last.expr is not condition.expr:
            cause = notes.pop().text if notes else f"{source(last.expr.location)} is undefined"
            notes.append(Note("missing", f"{cause}. {_NOT_TRAP}", suspect=True))
        return list(dict.fromkeys(notes))

    def _notes(self, moment: Moment) -> Iterator[Note | None]:
        form = moment.expr.form
        if error := moment.step.error:
            yield Note("error", clip(error.message, 200) + _error_hint(moment), suspect=True)
            return
        for term in moment.terms:
            is_read = isinstance(term, Ref) or is_root(term, "input")
            if is_read and term not in moment.seen:
                yield self._missing(term, moment)
        for call in moment.calls:
            if call in moment.seen:
                yield self._call_note(call, [moment.value(arg) for arg in call.args], moment)
        if isinstance(form, Every):
            yield _domain_note(moment.value(form.domain), source(form.domain.location))
        elif isinstance(form, Unify) and not moment.is_true:
            yield _unequal_note(form, moment)
        elif isinstance(form, Ref | Var) and moment.is_true and not _iterates(form, moment):
            yield comparisons.truth_note(moment.value(form))

    def _route(self, term: Term, moment: Moment) -> tuple[Place, list[Value]]:
        head, path = (term.head, term.path) if isinstance(term, Ref) else (term, ())
        keys, context = [moment.value(step) for step in path], moment.step.context
        if is_root(head, "data"):
            return data_place(context, self._root), keys
        if is_root(head, "input"):
            return Place("input", context.input), keys
        return Place(source(head.location, 40), moment.value(head)), keys

    def _missing(self, term: Term, moment: Moment) -> Note | None:
        start, keys = self._route(term, moment)
        if start.value is UNDEFINED:
            return (
                describe_gap(Gap(start, [UNDEFINED]), written=True)
                if is_root(term, "input")
                else None
            )
        gap = Reading(moment.step.context, moment.step.frames).follow(start, keys)
        if not (gap and isinstance(term, Ref)):
            return None
        return self._gap_note(gap, term.path[-len(gap.keys)], moment)

    def _gap_note(self, gap: Gap, key: Term, moment: Moment) -> Note:
        if path := self._input_paths.path_of(gap.place.value, moment.step.context.input):
            gap = Gap(gap.place._replace(path=path), gap.keys)
        return describe_gap(gap, written=isinstance(key, Constant))

    def _call_note(self, call: Call, args: Sequence[Value], moment: Moment) -> Note | None:
        name, result = ".".join(call.name), moment.seen[call]
        if name in _ORDERINGS:
            return comparisons.ordering_note(*args)
        if name in ("equal", "neq"):
            return comparisons.equality_note(*args)
        if name == "internal.member_2" and result is False:
            return comparisons.membership_note(*args)
        if name == "object.get" and result is args[2]:
            start = Place(source(call.args[0].location, 40), args[0])
            keys = args[1] if type(args[1]) is list else [args[1]]
            gap = Reading(moment.step.context).follow(start, keys)
            note = gap and self._gap_note(gap, call.args[1], moment)
            return note if note and note.suspect else None
        return _token_note(name, args, result, moment) if name.startswith("io.jwt.") else None


def _token_note(name: str, args: Sequence[Value], result: Value, moment: Moment) -> Note | None:
    from regate.rego.explain import tokens

    # Under `with`, the result may be a mock's, and the operands anything at all.
    with suppress(CompatError, KeyError):
        match args:
            case [str(token), dict(constraints)] if result == [False, {}, {}]:
                text = tokens.refusal(token, constraints, moment.step.context.now_ns())
                return Note("token", text, suspect=True)
            case [str(token), str()] if result is False:
                algorithm = name.removeprefix("io.jwt.verify_").upper()
                return Note("token", tokens.signature_refusal(token, algorithm), suspect=True)
    return None


def _error_hint(moment: Moment) -> str:
    for call in moment.calls:
        token = moment.value(call.args[0]) if call.name[:2] == ("io", "jwt") else None
        if type(token) is str and token.lower().startswith("bearer "):
            return '; the token still starts with "Bearer "'
    return ""


def _domain_note(domain: Value, name: str) -> Note | None:
    if type(domain) not in (list, dict, frozenset):
        return Note("types", f"{name} is {a_type(domain)}, which has no items", suspect=True)
    return None if domain else Note("empty", f"{name} is empty, so there is nothing to check")


def _unequal_note(form: Unify, moment: Moment) -> Note | None:
    """Where a side took several values, only a suspect pair is worth a note."""
    left, right = (
        [*(value for term, value in moment.step.earlier if term is side), moment.value(side)]
        for side in (form.left, form.right)
    )
    pairs = [(a, b) for a in left for b in right if a is not UNDEFINED and b is not UNDEFINED]
    notes = filter(None, (comparisons.equality_note(*pair) for pair in pairs))
    return next((note for note in notes if note.suspect or len(pairs) == 1), None)


def _iterates(term: Term, moment: Moment) -> bool:
    steps = term.path if isinstance(term, Ref) else ()
    return any(moment.value(step) is UNDEFINED for step in steps) or bool(moment.binds)

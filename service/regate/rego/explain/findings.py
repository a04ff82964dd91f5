"""What there is to say about one expression: the rules that it used, and what went wrong in it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import islice

from regate.compat.errors import CompatError
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import RuleNode
from regate.rego.explain import comparisons
from regate.rego.explain.conditions import Condition, Evaluation
from regate.rego.explain.documents import InputPaths, MissingKey, Place, RefFollower, data_place
from regate.rego.explain.explanation import Note
from regate.rego.explain.wording import a_type, brief, clip, listing, source, subscript
from regate.rego.syntax.nodes import Call, Constant, Every, Ref, Term, Unify, Var
from regate.rego.tracing.records import Frame
from regate.rego.values import COLLECTION_TYPES, UNDEFINED, Value

_ORDERINGS = ("lt", "lte", "gt", "gte")
_NOT_TRAP = "The `not` fails too, since it does not cover its operands"
_LIKE, _MISTYPED = 0.7, 0.85  # `initContainers` is like `containers`, but no typo
_MOST_KEYS, _LISTED_KEYS, _LONGEST_KEY = 1000, 6, 100


class Inspector:
    """Inspects the conditions of one decision."""

    def __init__(self, root: RuleNode, input_paths: InputPaths) -> None:
        self._root = root
        self._input_paths = input_paths

    def frames(self, evaluation: Evaluation) -> list[Frame]:
        """The functions that it called and the rules that it read."""
        reading = RefFollower(
            evaluation.step.context, evaluation.step.frames, list(evaluation.step.frames)
        )
        for term in evaluation.terms:
            if is_root(term, "data"):
                reading.follow(*self._route(term, evaluation))
        return list(dict.fromkeys(reading.frames))

    def notes(self, condition: Condition) -> list[Note]:
        notes = [
            note for evaluation in condition.evaluations for note in self._notes(evaluation) if note
        ]
        last = condition.evaluations[-1]
        if condition.expr.negated and not last.passed and last.expr is not condition.expr:
            cause = notes.pop().text if notes else f"{source(last.expr.location)} is undefined"
            notes.append(Note("missing", f"{cause}. {_NOT_TRAP}", suspect=True))
        return list(dict.fromkeys(notes))

    def _notes(self, evaluation: Evaluation) -> Iterator[Note | None]:
        form = evaluation.expr.form
        if error := evaluation.step.error:
            yield Note("error", clip(error.message, 200) + _error_hint(evaluation), suspect=True)
            return
        for term in evaluation.terms:
            is_read = isinstance(term, Ref) or is_root(term, "input")
            if is_read and term not in evaluation.seen:
                yield self._missing(term, evaluation)
        for call in evaluation.calls:
            if call in evaluation.seen:
                yield self._call_note(
                    call, [evaluation.value(arg) for arg in call.args], evaluation
                )
        if isinstance(form, Every):
            yield _domain_note(evaluation.value(form.domain), source(form.domain.location))
        elif isinstance(form, Unify) and not evaluation.is_true:
            yield _unequal_note(form, evaluation)
        elif isinstance(form, Ref | Var) and evaluation.is_true and not _iterates(form, evaluation):
            yield comparisons.truth_note(evaluation.value(form))

    def _route(self, term: Term, evaluation: Evaluation) -> tuple[Place, list[Value]]:
        head, path = (term.head, term.path) if isinstance(term, Ref) else (term, ())
        keys, context = [evaluation.value(step) for step in path], evaluation.step.context
        if is_root(head, "data"):
            return data_place(context, self._root), keys
        if is_root(head, "input"):
            return Place("input", context.input), keys
        return Place(source(head.location, 40), evaluation.value(head)), keys

    def _missing(self, term: Term, evaluation: Evaluation) -> Note | None:
        start, keys = self._route(term, evaluation)
        if start.value is UNDEFINED:
            return (
                describe_missing_key(MissingKey(start, [UNDEFINED]), written=True)
                if is_root(term, "input")
                else None
            )
        missing = RefFollower(evaluation.step.context, evaluation.step.frames).follow(start, keys)
        if not (missing and isinstance(term, Ref)):
            return None
        return self._missing_key_note(missing, term.path[-len(missing.keys)], evaluation)

    def _missing_key_note(self, missing: MissingKey, key: Term, evaluation: Evaluation) -> Note:
        if path := self._input_paths.path_of(missing.place.value, evaluation.step.context.input):
            missing = MissingKey(missing.place._replace(path=path), missing.keys)
        return describe_missing_key(missing, written=isinstance(key, Constant))

    def _call_note(self, call: Call, args: Sequence[Value], evaluation: Evaluation) -> Note | None:
        name, result = ".".join(call.name), evaluation.seen[call]
        if name in _ORDERINGS:
            return comparisons.ordering_note(*args)
        if name in ("equal", "neq"):
            return comparisons.equality_note(*args)
        if name == "internal.member_2" and result is False:
            return comparisons.membership_note(*args)
        if name == "object.get" and result is args[2]:
            start = Place(source(call.args[0].location, 40), args[0])
            keys = args[1] if type(args[1]) is list else [args[1]]
            missing = RefFollower(evaluation.step.context).follow(start, keys)
            note = missing and self._missing_key_note(missing, call.args[1], evaluation)
            return note if note and note.suspect else None
        return _token_note(name, args, result, evaluation) if name.startswith("io.jwt.") else None


def _token_note(
    name: str, args: Sequence[Value], result: Value, evaluation: Evaluation
) -> Note | None:
    from regate.rego.explain import tokens

    # Under `with`, the result may be a mock's, and the operands anything at all.
    with suppress(CompatError):
        match args:
            case [str(token), dict(constraints)] if result == [False, {}, {}]:
                text = tokens.refusal(token, constraints, evaluation.step.context.now_ns())
                return Note("token", text, suspect=True) if text else None
            case [str(token), str()] if result is False:
                algorithm = name.removeprefix("io.jwt.verify_").upper()
                return Note("token", tokens.signature_refusal(token, algorithm), suspect=True)
    return None


def _error_hint(evaluation: Evaluation) -> str:
    for call in evaluation.calls:
        token = evaluation.value(call.args[0]) if call.name[:2] == ("io", "jwt") else None
        if type(token) is str and token.lower().startswith("bearer "):
            return '; the token still starts with "Bearer "'
    return ""


def _domain_note(domain: Value, name: str) -> Note | None:
    if type(domain) not in COLLECTION_TYPES:
        return Note("types", f"{name} is {a_type(domain)}, which has no items", suspect=True)
    return None if domain else Note("empty", f"{name} is empty, so there is nothing to check")


def _unequal_note(form: Unify, evaluation: Evaluation) -> Note | None:
    """Where a side took several values, only a suspect pair is worth a note."""
    left, right = (
        [
            *(value for term, value in evaluation.step.earlier if term is side),
            evaluation.value(side),
        ]
        for side in (form.left, form.right)
    )
    pairs = [(a, b) for a in left for b in right if a is not UNDEFINED and b is not UNDEFINED]
    notes = filter(None, (comparisons.equality_note(*pair) for pair in pairs))
    return next((note for note in notes if note.suspect or len(pairs) == 1), None)


def _iterates(term: Term, evaluation: Evaluation) -> bool:
    steps = term.path if isinstance(term, Ref) else ()
    return any(evaluation.value(step) is UNDEFINED for step in steps) or bool(evaluation.binds)


def describe_missing_key(missing_key: MissingKey, *, written: bool) -> Note:
    """Names the nearest path that exists. Only a key `written` in the policy can be a typo."""
    place, (key, *rest) = missing_key
    value = {} if place.node and place.value is UNDEFINED else place.value
    if value is UNDEFINED:
        return Note("missing", f"{place.path} is undefined: none was given", suspect=True)
    if type(value) not in COLLECTION_TYPES:
        lack = "items" if key is UNDEFINED else f"{subscript(key)}"
        text = f"{place.path} is {_scalar(value)}, which has no {lack}"
        return Note("types", text, suspect=value is not None)
    if key is UNDEFINED:
        return Note("empty", f"{place.path} is empty")
    missing = f"{place.path}{subscript(key)} is undefined"
    if type(value) is list and type(key) is not int:
        text = f"{missing}: {place.path} is an array, whose keys are positions"
        return Note("types", text, suspect=True)
    names = _names(place, value)
    if type(key) is not str and brief(key) in names:
        text = f"{missing}; there is the string key {brief(brief(key))}"
        return Note("types", text, suspect=True)
    likeness, nearest = max(((_likeness(key, name), name) for name in names), default=(0, ""))
    if likeness < _MISTYPED and written and (elsewhere := _deeper(place.path, value, [key, *rest])):
        return Note("missing", f"{missing}; there is {elsewhere}", suspect=True)
    if likeness >= _LIKE:
        text = f"{missing}; there is {place.path}{subscript(nearest)}"
        return Note("missing", text, suspect=likeness >= _MISTYPED if written else likeness == 1)
    if type(value) is frozenset or not names:
        return Note("missing", f"{missing}; {place.path} is {brief(value)}")
    keys = [subscript(name).removeprefix(".").strip("[]") for name in names[:_LISTED_KEYS]]
    known = listing(keys, more=len(names) > len(keys))
    return Note("missing", f"{missing}; {place.path} has {known}")


def _scalar(value: Value) -> str:
    return "null" if value is None else f"{a_type(value)} ({brief(value)})"


def _names(place: Place, value: Value) -> list[str]:
    keys = [] if type(value) is list else list(islice(value, _MOST_KEYS))
    keys += islice(place.node.children, _MOST_KEYS) if place.node else ()
    return sorted({key for key in keys if type(key) is str})


def _likeness(key: Value, name: str) -> float:
    if type(key) is not str or max(len(key), len(name)) > _LONGEST_KEY:
        return 0
    first, second = (text.lower().replace("_", "").replace("-", "") for text in (key, name))
    matcher = SequenceMatcher(None, first, second)
    if (shared := matcher.quick_ratio()) < _LIKE:
        return 0
    # The same letters in another order are a slip of the fingers.
    return max(matcher.ratio(), _MISTYPED if shared == 1 else 0)


def _deeper(path: str, value: Value, keys: list[Value]) -> str | None:
    """A deeper path that has the same keys, in case the policy has left out a level."""
    pending = [(path, value)] if type(value) is dict else []
    for above, parent in pending:
        for key, child in islice(parent.items(), _MOST_KEYS):
            if type(child) is dict and type(key) is str and len(pending) < _MOST_KEYS:
                pending.append((below := above + subscript(key), child))
                if _has_path(child, keys):
                    return below + subscript(keys[0])
    return None


def _has_path(value: Value, keys: list[Value]) -> bool:
    for depth, key in enumerate(keys):
        if type(key) is not str:
            return depth > 0
        if type(value) is not dict or key not in value:
            return False
        value = value[key]
    return True

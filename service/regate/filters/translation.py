"""Turns a residual formula into a condition on rows, or says which line has no translation."""

from collections.abc import Iterable, Sequence
from typing import cast

from regate.compat.numbers import INT64
from regate.filters import conditions
from regate.filters.column_types import INTEGER
from regate.filters.conditions import (
    ALWAYS,
    NEVER,
    And,
    Compare,
    Condition,
    Field,
    Member,
    Not,
    Operator,
    Or,
    Period,
    Position,
    Scalar,
    Some,
    Substring,
    Truthy,
)
from regate.filters.errors import untranslatable
from regate.rego.errors import EVAL_LIMIT_ERROR, OverBudgetError, RegoError
from regate.rego.location import Location
from regate.rego.partial import residual
from regate.rego.partial.residual import INPUT, Call, Constant, Formula, Ref, Term, Variable
from regate.rego.runtime.context import Options
from regate.rego.values import (
    COLLECTION_TYPES,
    NUMBER_TYPES,
    Value,
    sorted_items,
    sorted_members,
    type_name,
)

_OPERATORS: dict[str, Operator] = {
    "equal": "eq",
    "neq": "ne",
    "lt": "lt",
    "lte": "lte",
    "gt": "gt",
    "gte": "gte",
}
_MIRRORED: dict[Operator, Operator] = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte"}
_ARITHMETIC = ("plus", "minus", "mul", "div", "rem", "and", "or")
_IN = "internal.member_2"
_PARSE_TIME = "time.parse_rfc3339_ns"
_POSITIONS = ("startswith", "endswith", "contains")
_ANY_POSITION = {"strings.any_prefix_match": "startswith", "strings.any_suffix_match": "endswith"}
_PREDICATES = frozenset({*_OPERATORS, _IN, *_POSITIONS, *_ANY_POSITION, "is_null"})
# Whether each comparison of a count asks for some rows, or for none.
_WANTS_ROWS = {
    ("eq", 0): False,
    ("lte", 0): False,
    ("lt", 1): False,
    ("ne", 0): True,
    ("gt", 0): True,
    ("gte", 1): True,
}

# Nothing after partial evaluation watches the clock, so a larger filter is made on a thread.
_INLINE_SIZE = 1000
MAX_SIZE = 500_000
_CHARACTERS_A_VALUE = 64  # a longer string counts as several
_LONGEST_NAME = 128
# A few alternatives stay as OPA writes them. A thousand would pass SQLite's limit on nesting.
_MOST_ALTERNATIVES = 16

_WHAT_WORKS = (
    "a column can be used with ==, !=, <, <=, >, >=, `in`, startswith, endswith and contains. "
    "Compute on the known side, or store the result in a column"
)


def translate(formula: Formula, tables: Sequence[str], options: Options) -> Condition:
    """If there are no `tables`, any key of the input may be one."""
    translator = _Translator(tables, options)
    translator.count(formula.size)
    return translator.condition(formula)


class _Translator:
    def __init__(self, tables: Sequence[str], options: Options) -> None:
        self._tables, self._options, self._size = tables, options, 0
        self._rows: dict[Variable, int] = {}

    def count(self, size: int) -> None:
        self._size += size
        if self._size <= _INLINE_SIZE:
            return
        if self._options.inline_budget is not None:
            raise OverBudgetError
        if self._size > MAX_SIZE:
            message = f"the filter passed its limit of {MAX_SIZE:,} terms and values"
            raise RegoError(EVAL_LIMIT_ERROR, message, hint="keep so long a list in a table")

    def _count_values(self, values: Sequence[Value]) -> None:
        self.count(len(values))
        self.count(sum(len(each) for each in values if type(each) is str) // _CHARACTERS_A_VALUE)

    def condition(self, formula: Formula) -> Condition:
        match formula:
            case residual.Equal(left, Constant(int(index)), location, as_index=True):
                return Compare(self._field(left, location), "eq", index, location, as_index=True)
            case residual.Equal(left, right, location):
                return self._comparison(left, "eq", right, location)
            case residual.And(parts):
                return And(tuple(map(self.condition, parts)))
            case residual.Or(parts):
                return _any_of([self.condition(part) for part in parts])
            case residual.Holds(Call() as call):
                return self._call(call)
            case residual.Holds(term, location):
                return Truthy(self._field(term, location), location)
            case residual.Not(part):
                return Not(self.condition(part))
            case residual.Defined(term, location):
                return self._defined(term, location)
        assert isinstance(formula, residual.Exists | residual.ForAll)
        domain, location = self._field(formula.domain, formula.location), formula.location
        row = self._rows.setdefault(formula.value, len(self._rows))
        body = self.condition(formula.body)
        if isinstance(formula, residual.Exists):
            return Some(domain, row, body, location)
        no_exception = Not(Some(domain, row, Not(body), location))
        return And((conditions.Defined(domain, location), no_exception))

    def _call(self, call: Call) -> Condition:
        name, location = call.name, call.location
        if name not in _PREDICATES:
            raise _no_translation(call, location)
        if name == "is_null":
            return Compare(self._field(call.args[0], location), "eq", None, location)
        left, right = call.args
        if name in _OPERATORS:
            return self._comparison(left, _OPERATORS[name], right, location)
        if name == _IN:
            if not isinstance(right, Constant):
                hint = "loop over a to-many relation: `some tag in input.docs.tags; tag.name == x`"
                raise untranslatable("the collection after `in` must be known", location, hint)
            values = self._scalars(_members(right.value), location)
            return Member(self._field(left, location), values, location)
        texts, position = self._texts(call), cast(Position, _ANY_POSITION.get(name, name))
        field = self._field(left, location)
        return _any_of([Substring(field, position, text, location) for text in texts or ()])

    def _texts(self, call: Call) -> Sequence[str] | None:
        """What a call looks for in a string. None if the call fails whatever the string is."""
        if not isinstance(operand := call.args[1], Constant):
            message = f"the second operand of `{call.name}` must be known"
            hint = "list the strings that would match, and test the column with `in`"
            raise untranslatable(message, call.location, hint)
        is_many = call.name in _ANY_POSITION and type(operand.value) in (list, frozenset)
        texts = _members(operand.value) if is_many else [operand.value]
        self._count_values(texts)
        return texts if all(type(text) is str for text in texts) else None

    def _comparison(
        self, left: Term, operator: Operator, right: Term, location: Location
    ) -> Condition:
        if isinstance(left, Constant):
            left, operator, right = right, _MIRRORED.get(operator, operator), left
        if not isinstance(right, Constant):
            field = self._field(left, location)
            return Compare(field, operator, self._field(right, location), location)
        value = right.value
        if isinstance(left, Call):
            return self._result_comparison(left, operator, value, location)
        (scalar,) = self._scalars([value], location)
        return Compare(self._field(left, location), operator, scalar, location)

    def _result_comparison(
        self, call: Call, operator: Operator, value: Value, location: Location
    ) -> Condition:
        if call.name in _PREDICATES and type(value) is bool and operator in ("eq", "ne"):
            if value is (operator == "eq"):
                return self._call(call)
            return And((self._defined(call, location), Not(self._call(call))))
        if call.name == _PARSE_TIME and type(value) in NUMBER_TYPES:
            field = self._field(call.args[0], location)
            return _any_of([Period(field, *ends, location) for ends in _periods(operator, value)])
        is_count = call.name == "count" and type(value) in NUMBER_TYPES
        if not is_count or (operator, value) not in _WANTS_ROWS:
            raise _no_translation(call, location)
        field = self._field(call.args[0], location)
        some = Some(field, -1, ALWAYS, location)
        if _WANTS_ROWS[operator, value]:
            return some
        return And((conditions.Defined(field, location), Not(some)))

    def _defined(self, term: Term, location: Location) -> Condition:
        if isinstance(term, Constant):
            return ALWAYS
        if not isinstance(term, Call):
            return conditions.Defined(self._field(term, location), location)
        if term.name in _POSITIONS or term.name in _ANY_POSITION:
            field, texts = self._field(term.args[0], location), self._texts(term)
            return NEVER if texts is None else Substring(field, "startswith", "", location)
        if term.name == _PARSE_TIME:
            return Period(self._field(term.args[0], location), INT64[0], INT64[-1], location)
        if term.name == "count":  # the loop insists on a relation, whose count never fails
            field = self._field(term.args[0], location)
            return And((conditions.Defined(field, location), Not(Some(field, -1, NEVER, location))))
        match term.name, term.args:
            case "sprintf", (Constant(str()), residual.Collection("array", operands)):
                pass  # as in the message of a `deny`, which is made whatever the values are
            case name, operands if name not in _PREDICATES:
                raise _no_translation(term, location)
        return And(tuple(self._defined(operand, location) for operand in operands))

    def _field(self, term: Term, location: Location) -> Field:
        head, path = (term.head, term.path) if isinstance(term, Ref) else (term, ())
        if not isinstance(head, Variable):
            raise _no_translation(head, location)
        keys = tuple(s.value for s in path if isinstance(s, Constant) and type(s.value) is str)
        if len(keys) < len(path):
            hint = "name a column, as in `input.docs.owner`, or loop over a to-many relation"
            raise untranslatable("only a known string can select from a row", location, hint)
        if not all(0 < len(key) <= _LONGEST_NAME and key.isprintable() for key in keys):
            message = f"the name of a column has 1 to {_LONGEST_NAME} printable characters"
            raise untranslatable(message, location, "check a name that comes from the input")
        if head is INPUT and keys:
            if self._tables and keys[0] not in self._tables:
                message = f"`input.{keys[0]}` is neither known nor among the unknowns"
                raise untranslatable(message, location, "give an input that is an object")
            return Field(keys[0], keys[1:])
        if head in self._rows:
            return Field(self._rows[head], keys)
        if head is INPUT or head is residual.DATA:
            hint = 'name each table under `input`, as in the unknown "input.docs"'
            raise untranslatable(f"`{head.name}` holds no table here", location, hint)
        hint = "use no index of the loop, and join with `else` any definitions that could conflict"
        raise untranslatable("the result depends on the order of related rows", location, hint)

    def _scalars(self, values: Sequence[Value], location: Location) -> tuple[Scalar, ...]:
        self._count_values(values)
        return tuple(_scalar(value, location) for value in values)


def _members(collection: Value) -> Sequence[Value]:
    if type(collection) is dict:
        return [value for _, value in sorted_items(collection)]
    if type(collection) is frozenset:
        return sorted_members(collection)
    return collection if type(collection) is list else ()


def _periods(operator: Operator, time: Value) -> list[tuple[int, int]]:
    """Only times that 64 bits hold can be parsed, so 9999-12-31 is neither early nor late."""
    nearest = INTEGER.nearest(time)
    assert nearest
    before, after = nearest.stored - (nearest.order >= 0), nearest.stored + (nearest.order <= 0)
    earlier, later = (INT64[0], before), (after, INT64[-1])
    return {
        "lt": [earlier],
        "lte": [(INT64[0], after - 1)],
        "eq": [(before + 1, after - 1)],
        "ne": [earlier, later],
        "gte": [(before + 1, INT64[-1])],
        "gt": [later],
    }[operator]


def _scalar(value: Value, location: Location) -> Scalar:
    if type(value) in COLLECTION_TYPES:
        message = f"a column cannot be compared with a value of type {type_name(value)}"
        raise untranslatable(message, location, "compare it with one value, or use `in`")
    return cast(Scalar, value)


def _any_of(parts: Sequence[Condition]) -> Condition:
    if len(parts) > _MOST_ALTERNATIVES:
        parts = list(_with_equalities_joined(parts))
    return parts[0] if len(parts) == 1 else Or(tuple(parts)) if parts else NEVER


def _with_equalities_joined(parts: Iterable[Condition]) -> Iterable[Condition]:
    values: dict[tuple[Field, Location, bool], list[Scalar]] = {}
    for part in parts:
        match part:
            case Compare(field, "eq", str() | int() | float() as value, location, as_index):
                values.setdefault((field, location, as_index), []).append(value)
            case _:
                yield part
    for (field, location, as_index), each in values.items():
        yield Member(field, tuple(each), location, as_index)


def _no_translation(term: Term, location: Location) -> RegoError:
    if not isinstance(term, Call):
        message = "a collection that is built from columns has no translation"
        return untranslatable(message, location, "test each column on a line of its own")
    if term.name == "count":
        message = "a count can only be tested for being zero"
        return untranslatable(message, term.location, "use `some` or `every`, or store the count")
    is_operator = term.name in _ARITHMETIC or term.name.startswith("internal.")
    what = "this operation on a column" if is_operator else f"`{term.name}` of a column"
    return untranslatable(f"{what} has no translation", term.location, _WHAT_WORKS)

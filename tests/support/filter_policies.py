"""Random policies over the tables of `databases`, each with a user."""

import random
import re
from dataclasses import dataclass, field

from regate.rego.values import parse_number
from regate.rego.values.json_codec import encode_json
from tests.support.databases import (
    COLUMNS,
    DATES,
    DECIMALS,
    DEPTH,
    STRINGS,
    TO_MANY,
    TO_ONE,
    UUIDS,
    as_json,
)

_ORDERINGS = ("<", "<=", ">", ">=")
_NUMBERS = [-2.5, -2, 0, 0.1, 1, 1.0, 2, 2.5, 3, 2**31, -(2**40)]
_RARE_NUMBERS = [parse_number(each) for each in ("1e30", "-1e400", "0.10000000000000000001")]
_ANY = [*STRINGS[-7:], "a", 0, 1, 3, True, False]


@dataclass
class Case:
    source: str = ""
    user: dict = field(default_factory=dict)
    columns: set = field(default_factory=set)  # that the policy tests
    ordered: set = field(default_factory=set)  # those of them with an ordering comparison
    # It needs to know the types of columns: "sql" if `Table.types` will do, and else "orm".
    needs: set = field(default_factory=set)
    may_conflict: bool = False
    mixes_types: bool = False  # text with numbers, which PostgreSQL may refuse


@dataclass(frozen=True)
class _Row:
    text: str
    table: str
    depth: int = 0


def random_case(seed, *, relations=True, like_opa=False):
    """`like_opa` keeps to what OPA translates."""
    return _Writer(random.Random(seed), relations, like_opa).case()


class _Writer:
    def __init__(self, chance, relations, like_opa):
        self.chance, self.relations, self.like_opa = chance, relations, like_opa
        self.made, self.rules, self.names = Case(), [], 0
        self.pick = chance.choice

    def case(self):
        if self.sometimes(0.5):
            self.rules.append("default visible := false")
        for _ in range(self.chance.randint(1, 3)):
            self.rules.append(f"visible if {self.body([_Row('input.docs', 'docs')], 2)}")
        self.made.source = "\n\n".join(["package docs", *self.rules]) + "\n"
        return self.made

    def sometimes(self, share):
        return self.chance.random() < share

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def body(self, rows, room):
        lines = (self.line(rows, room) for _ in range(self.pick([1, 1, 2])))
        return "{\n" + "\n".join(lines) + "\n}"

    def line(self, rows, room):
        if room and not self.like_opa and self.sometimes(0.45):
            makers = [self.helper, self.ranked, self.known_loop, self.partial_set]
            return self.pick(makers + [self.related_loop] * 3 * self.relations)(rows, room - 1)
        return "not " * self.sometimes(0.3) + self.test(rows)

    def helper(self, rows, room):
        """A rule, or a function of the row, with one body or two."""
        name, row = self.name("helper"), rows[-1]
        is_function = len(rows) > 1 or row.text != "input.docs" or self.sometimes(0.5)
        inner = [_Row("row", row.table, row.depth)] if is_function else rows
        for _ in range(self.pick([1, 2])):
            self.rules.append(f"{name}{'(row)' * is_function} if {self.body(inner, room)}")
        return "not " * self.sometimes(0.5) + name + f"({row.text})" * is_function

    def ranked(self, _rows, room):
        """A value by `else`, or by definitions that may conflict."""
        name, rows = self.name("rank"), [_Row("input.docs", "docs")]
        first, second = self.body(rows, room), self.body(rows, room)
        joint = f"\n{name}" if self.sometimes(0.15) else " else"
        self.made.may_conflict |= joint != " else"
        self.rules.append(f"{name} := 1 if {first}{joint} := 2 if {second}")
        if self.sometimes(0.5):
            self.rules.append(f"default {name} := 3")
        return f"{'not ' * self.sometimes(0.3)}{name} {self.pick(['==', '!=', '<', '>='])} 2"

    def partial_set(self, _rows, room):
        name, rows = self.name("reasons"), [_Row("input.docs", "docs")]
        self.rules += [f'{name} contains "{each}" if {self.body(rows, room)}' for each in "ab"]
        return self.pick([f"count({name}) == 0", f"count({name}) > 0", f'"a" in {name}'])

    def known_loop(self, rows, _room):
        (text, _, values), each = self.column(rows), self.name("each")
        known = self.known([self.value(values) for _ in range(self.pick([0, 1, 3, 20]))])
        if self.sometimes(0.5):
            return f"some {each} in {known}\n{text} == {each}"
        return f"every {each} in {known} {{ {text} != {each} }}"

    def related_loop(self, rows, room):
        row = self.reached(self.pick(rows), DEPTH - 1)
        if row.table not in TO_MANY or row.depth == DEPTH:
            return self.test(rows)
        name, table = self.pick(list(TO_MANY[row.table].items()))
        domain, each = f"{row.text}.{name}", _Row(self.name("each"), table, row.depth + 1)
        if self.sometimes(0.15):
            return f"count({domain}) {self.pick(['== 0', '> 0'])}"
        if self.sometimes(0.5):
            return f"some {each.text} in {domain}\n{self.line([*rows, each], room)}"
        body = self.body([*rows, each], room)
        is_used = re.search(rf"\b{each.text}\b", body)
        return f"every {each.text if is_used else '_'} in {domain} {body}"

    def reached(self, row, deepest=DEPTH):
        while self.relations and row.table in TO_ONE and row.depth < deepest:
            if not self.sometimes(0.2):
                break
            name, table = self.pick(list(TO_ONE[row.table].items()))
            row = _Row(f"{row.text}.{name}", table, row.depth + 1)
        return row

    def column(self, rows, kinds=None):
        row = self.reached(rows[-1] if self.sometimes(0.8) else self.pick(rows))
        columns = list(COLUMNS[row.table].items())
        plain = [each for each in columns if each[1] not in (DECIMALS, UUIDS, DATES)]
        columns = columns if self.relations and self.sometimes(0.25) else plain
        fitting = [each for each in columns if not kinds or type(each[1][0]) in kinds]
        name, values = self.pick(fitting or plain)
        self.made.columns.add(name)
        if values in (DECIMALS, UUIDS, DATES):
            self.made.needs.add("orm")
        return f"{row.text}.{name}", name, values

    def value(self, values, *, may_be_null=True):
        if may_be_null and self.sometimes(0.08):
            return None
        if not self.like_opa and self.sometimes(0.04):
            self.mixed(values[0], value := self.pick(_ANY))
            return value
        if values is UUIDS and self.sometimes(0.2):
            return str(UUIDS[0]).upper()
        if type(values[0]) in (str, bool) or self.sometimes(0.5) or values in (UUIDS, DATES):
            return as_json(self.pick(values))
        if self.like_opa:
            return self.pick(values)
        if values is not DECIMALS and self.sometimes(0.1):  # SQLite holds decimals as floats
            self.made.needs.add("sql")
            return self.pick(_RARE_NUMBERS)
        return self.pick(_NUMBERS)

    def mixed(self, one, other):
        kinds = {type(one), type(other)}
        if len(kinds) > 1 and kinds != {int, float}:
            self.made.mixes_types = True
            self.made.needs |= {"sql"} if bool in kinds else set()

    def known(self, value):
        """In the policy or from the input."""
        text = encode_json(value).decode()
        if text[0] not in "[-" and self.sometimes(0.4):  # these would continue the line before
            return text
        self.made.user[name := self.name("value")] = value
        return f"input.user.{name}"

    def test(self, rows):
        makers = [self.equality] * 3 + [self.ordering, self.membership, self.substring] * 2
        others = [self.bare, self.two_columns, self.missing_relation]
        return self.pick(makers + ([self.two_columns] if self.like_opa else others))(rows)

    def sides(self, column, operator, value):
        one, other = (column, value) if self.sometimes(0.6) else (value, column)
        return f"{one} {operator} {other}"

    def equality(self, rows):
        text, _, values = self.column(rows)
        return self.sides(text, self.pick(["==", "!="]), self.known(self.value(values)))

    def ordering(self, rows):
        text, name, values = self.column(rows, (str, int, float, type(DECIMALS[0]), type(DATES[0])))
        self.made.ordered.add(name)
        value = self.value(values, may_be_null=not self.like_opa)
        if values is DATES:
            value = as_json(self.pick(DATES))
        if type(value) is bool:
            self.made.needs.add("sql")
        return self.sides(text, self.pick(_ORDERINGS), self.known(value))

    def membership(self, rows):
        text, _, values = self.column(rows)
        return f"{text} in {self.known([self.value(values) for _ in range(self.pick([0, 2, 5]))])}"

    def substring(self, rows):
        text, _, values = self.column(
            rows, (str,) if self.like_opa or self.sometimes(0.9) else (int,)
        )
        self.mixed(values[0], "")
        function = self.pick(["startswith", "endswith", "contains"])
        return f"{function}({text}, {self.known(self.pick(STRINGS))})"

    def bare(self, rows):
        text, _, values = self.column(rows, (bool,))
        self.mixed(values[0], False)
        return text

    def two_columns(self, rows):
        kinds = self.pick([(str,), (int, float)])
        (one, first, values), (other, second, others) = (self.column(rows, kinds) for _ in "ab")
        self.mixed(values[0], others[0])
        if (operator := self.pick(["==", "!=", "==", "!=", *_ORDERINGS])) in _ORDERINGS:
            self.made.ordered |= {first, second}
            self.made.needs |= {"sql"} if values is STRINGS else set()  # for the collation
        return f"{one} {operator} {other}"

    def missing_relation(self, rows):
        row = self.pick(rows)
        if not self.relations or row.table not in TO_ONE or row.depth == DEPTH:
            return self.bare(rows)
        return f"{row.text}.{self.pick(list(TO_ONE[row.table]))} {self.pick(['==', '!='])} null"

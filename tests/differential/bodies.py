"""Random terms and bodies. Each term has a kind, so that most programs mean something."""

import re
from dataclasses import dataclass, field, replace
from functools import cache

from regate.rego.values.json_codec import encode_json
from tests.differential import grammar
from tests.differential.code import conjunction, listing, phrase, term
from tests.differential.documents import CONTENTS, DATABASE, INPUT, RECORD, value

KINDS = ("num", "num", "str", "str", "bool", "any", "any", "nums", "strs", "array", "set", "object")
COLLECTIONS = ("nums", "strs", "array", "array", "set", "object", "records", "records", "table")

_HOLE = re.compile(r"<(=?[a-z]+)>")
_ELEMENTS = {"nums": "num", "strs": "str", "array": "any", "set": "any"}
_OFTEN_UNDEFINED = ("any", "record")  # most of their forms are lookups
_PATHS = [(f"input.{name}", kind) for name, kind in INPUT.items()] * 2 + [
    (f"data.db.{name}", kind) for name, kind in DATABASE.items()
]
_forms = cache(grammar.forms)


@dataclass
class Scope:
    variables: dict = field(default_factory=dict)  # name to kind
    depth: int = 3  # how much further terms may nest
    loops: int = 3  # how many more iterations may nest
    shadows: str | None = None  # an outer name, for the next declaration to reuse
    unordered: bool = False  # variables are bound by `=`, and the body is shuffled
    inside_unordered: bool = False

    def deeper(self):
        return replace(self, depth=self.depth - 1)


class Writer:
    """Writes the bodies of one module, which may use the `rules` and `functions` known so far."""

    grammar = grammar

    def __init__(self, rng, *, uses_library):
        self.rng = rng
        self.rules = []  # ref and kind
        self.replaceable = []  # the same, of rules that `with` may replace
        self.functions = []  # name, the kinds of the arguments, the kind of the result
        self.uses_library = uses_library
        self.has_future_not = rng.random() < 0.3
        self._names = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def form(self, table, scope):
        forms = _forms(table)
        if not self.uses_library:
            forms = [form for form in forms if "data.lib" not in form]
        return self.fill(self.rng.choice(forms), scope)

    def fill(self, form, scope):
        parts = [self.term(kind, scope.deeper()) for kind in _HOLE.findall(form)]
        return term(_HOLE.sub("@", form), *parts)

    def term(self, kind, scope):
        rng = self.rng
        if kind.startswith("="):
            return self.literal(kind[1:])
        if kind == "path":
            return term(rng.choice(_PATHS)[0])
        if kind == "loose":
            if self.chance(0.5):
                return term(rng.choice(("input.v", "input.w", "data.db.v", "input.rec.tag")))
            return term("same(@)", self.term("any", scope))
        if kind == "collection":
            kind = rng.choice(COLLECTIONS)
        if kind == "any" and self.chance(0.4):
            kind = rng.choice(KINDS)
        local = [name for name, has in scope.variables.items() if kind in (has, "any")]
        if local and self.chance(0.55):
            return term(rng.choice(local))
        rules = [ref for ref, has in self.rules if kind in (has, "any")]
        if rules and self.chance(0.25):
            return term(rng.choice(rules))
        if scope.depth <= 0 or self.chance(0.7 if kind in _OFTEN_UNDEFINED else 0.45):
            paths = [path for path, has in _PATHS if has == kind]
            return term(rng.choice(paths)) if paths and self.chance(0.65) else self.literal(kind)
        functions = [each for each in self.functions if kind in (each[2], "any")]
        if functions and self.chance(0.4):
            return self.call(rng.choice(functions), scope)
        if (kind in _ELEMENTS or kind == "object") and scope.loops and self.chance(0.55):
            return self.comprehension(kind, scope)
        return self.form(self.grammar.TERMS[kind], scope)

    def literal(self, kind):
        if kind in self.grammar.CONSTANTS:
            return term(self.rng.choice(_forms(self.grammar.CONSTANTS[kind])))
        given = value(self.rng, kind)
        while given in ([], {}):  # OPA's type checker refuses most uses of one
            given = value(self.rng, kind)
        return term(encode_json(given).decode())

    def call(self, function, scope):
        name, kinds, _ = function
        holes = ["<loose>" if kind == "any" else f"<{kind}>" for kind in kinds]
        return self.fill(f"{name}({', '.join(holes)})", scope)

    def comprehension(self, kind, outer):
        scope = self.inner_scope(outer)
        body = self.body(scope, iterates=True)
        if kind == "object":
            return term("{@: @ | @}", *self.entry(scope), body)
        head = self.term(_ELEMENTS[kind], scope)
        return term("{(@) | @}" if kind == "set" else "[(@) | @]", head, body)

    def entry(self, scope):
        """A key and a value. Mostly the value follows from the key, so that none conflicts."""
        key = self.term("any", scope.deeper())
        luck = self.rng.random()
        if luck < 0.2:
            return key, self.term("any", scope)
        return key, term("[@]", key) if luck < 0.6 else self.term("any", Scope(depth=1))

    def inner_scope(self, outer):
        scope = Scope(dict(outer.variables), outer.depth - 1, outer.loops)
        scope.inside_unordered = outer.unordered or outer.inside_unordered
        if scope.variables and self.chance(0.25):
            scope.shadows = self.rng.choice(list(scope.variables))
            del scope.variables[scope.shadows]
        elif self.chance(0.04):
            scope.shadows = self.rng.choice(("product", "hidden"))  # a built-in, and a rule
            scope.variables.pop(scope.shadows, None)
        return scope

    def declare(self, scope, kind):
        self._names += 1
        name, scope.shadows = scope.shadows or f"x{self._names}", None
        scope.variables[name] = kind
        return name

    def body(self, scope, *, iterates, separator="; ", first=()):
        scope.unordered = scope.shadows is None and self.chance(0.25)
        steps = [self.assignment, self.assignment, self.pattern, self.check, self.check]
        if iterates:
            steps += [self.iteration, self.group_by]
        lines = [*first, *(self.iteration(scope) if iterates else ())]
        for _ in range(self.rng.choice((0, 0, 1, 1, 2, 3) if lines else (1, 1, 2, 3))):
            lines += self.rng.choice(steps)(scope)
        if scope.unordered:
            self.rng.shuffle(lines)
        return conjunction(lines, separator)

    def assignment(self, scope):
        kind = self.rng.choice(KINDS)
        source, modifiers = self.term(kind, scope), self.modifiers(scope, 0.25)
        sides = [self.declare(scope, kind), source]
        if scope.unordered:
            self.rng.shuffle(sides)
        return [phrase("@ = @@" if scope.unordered else "@ := @@", *sides, modifiers)]

    def pattern(self, scope):
        forms = [
            ("[$any, $num] := [<any>, <num>]", True),
            ('{"k": $any, "l": [_, $str]} := {"k": <any>, "l": [1, <str>]}', True),
            ('{"id": $num, "kind": $str, "tag": $any, "tags": _} := <record>', True),
            ("[$any, _] := same(<array>)", True),
            ("[$any, <=num>] = [<any>, <num>]", False),
            ("[$str, <any>] = [<str>, $any]", False),
            ('{"a": [$any], "b": <num>} = {"b": $num, "a": [<any>]}', False),
            ("plus(<num>, <num>, $num)", False),
        ]
        form = self.rng.choice([form for form, declares in forms if declares or not scope.shadows])
        return self.binding(form.replace(":=", "=") if scope.unordered else form, scope)

    def iteration(self, scope):
        if scope.loops <= 0:
            return self.assignment(scope)
        scope.loops -= 1
        kind = self.rng.choice(COLLECTIONS)
        key, item = CONTENTS[kind]
        unordered = [
            f"<{kind}>[${key}] = ${item}",
            f"${item} = <{kind}>[_]",
            "data.db.users[$str].kind == <str>",
            "data.db.recs[$num].tag = <loose>",
            "input.recs[$num].tags[_] = $str",
            "<set>[$any]",
            "walk(<loose>, [$array, $any])",
        ]
        ordered = [
            f"some ${item} in <{kind}>",
            f"some ${item} in <{kind}>",
            f"some ${key}, ${item} in <{kind}>",
            f"${item} := <{kind}>[_]",
            "some [$any, $str] in [[<any>, <str>], [<any>, <str>], [<any>]]",
        ]
        if scope.unordered or (not scope.shadows and self.chance(0.15)):
            return self.binding(self.rng.choice(unordered), scope)
        if self.chance(0.2):
            return self.scan(scope)
        return self.binding(self.rng.choice(ordered), scope)

    def binding(self, form, scope):
        """A line in which each `$kind` is a new variable."""
        parts = [self.term(kind, scope.deeper()) for kind in _HOLE.findall(form)]
        modifiers = self.modifiers(scope, 0.06)
        template = re.sub(r"\$(\w+)", lambda kind: self.declare(scope, kind[1]), form)
        return [phrase(_HOLE.sub("@", template) + "@", *parts, modifiers)]

    def scan(self, scope):
        """A search of the data by equality, which an index can answer."""
        name, kind = self.rng.choice([(k, v) for k, v in RECORD.items() if k != "tags"])
        wanted = self.term(kind, scope.deeper())
        source = self.rng.choice(("data.db.recs", "data.db.users"))
        row = self.declare(scope, "record")
        loop = self.rng.choice((f"some {row} in {source}", f"{row} := {source}[_]"))
        return [loop, phrase(self.rng.choice((f"{row}.{name} == @", f"@ = {row}.{name}")), wanted)]

    def group_by(self, scope):
        """The shape for which OPA builds a comprehension index."""
        if scope.loops <= 0 or scope.shadows:
            return self.assignment(scope)
        scope.loops -= 1
        name, kind = self.rng.choice(list(RECORD.items()))
        keys, rows = (self.rng.choice(("input.recs", "data.db.recs")) for _ in range(2))
        key = self.declare(scope, kind)
        inner = Scope(dict(scope.variables), depth=1)
        index = self.declare(inner, "num")
        lines = [f"some {index}", f"{rows}[{index}].{name} {self.rng.choice(('==', '='))} {key}"]
        lines += self.check(inner) if self.chance(0.3) else []
        head = self.rng.choice((index, f"{rows}[{index}].tag", f"[{key}, {index}]"))
        group_kind, form = self.rng.choice((("array", "[@ | @]"), ("set", "{@ | @}")))
        group, bind = self.declare(scope, group_kind), "=" if scope.unordered else ":="
        return [
            f"{key} {bind} {keys}[_].{name}",
            phrase(f"{group} {bind} {form}", head, conjunction(lines)),
        ]

    def check(self, scope):
        luck = self.rng.random()
        if luck < 0.15 and scope.loops > 0 and scope.depth > 0:
            line = self.every(scope)
        elif luck < 0.25 and self.has_future_not and scope.depth > 0:
            line = phrase("not { @ }", self.body(self.inner_scope(scope), iterates=luck < 0.2))
        elif luck < 0.3 and self.functions:
            call = self.call(self.rng.choice(self.functions), scope)
            line = phrase(self.rng.choice(("@", "not @")), call)
        elif luck < 0.6:
            condition = self.form(self.grammar.UNLIKELY, scope)
            opens_body = self.has_future_not and str(condition).startswith("{")
            line = phrase("not (@)" if opens_body else "not @", condition)
        else:
            line = self.form(self.grammar.LIKELY if luck < 0.95 else self.grammar.UNLIKELY, scope)
        return [phrase("@@", line, self.modifiers(scope, 0.12))]

    def every(self, outer):
        kind = self.rng.choice(COLLECTIONS)
        # In a shuffled body, OPA can compute the domain before its variables are bound.
        is_shuffled = outer.unordered or outer.inside_unordered
        around = replace(outer.deeper(), variables={}) if is_shuffled else outer.deeper()
        domain = self.term("loose" if self.chance(0.1) else kind, around)
        scope = self.inner_scope(outer)
        scope.loops -= 1
        kinds = CONTENTS[kind][self.rng.choice((0, 1, 1)) :]
        names = ", ".join(self.declare(scope, each) for each in kinds)
        use = self.fill(f"[{names}] != <loose>", scope)  # OPA refuses an unused variable
        body = self.body(scope, iterates=False, first=[use])
        return phrase(f"every {names} in @ {{ @ }}", domain, body)

    def modifiers(self, scope, probability):
        count = self.rng.choice((1, 1, 1, 2)) if self.chance(probability) else 0
        if scope.inside_unordered:  # see `opa_bugs`
            scope = replace(scope, variables={})
        return listing("", [phrase(" with @", self.replacement(scope)) for _ in range(count)])

    def replacement(self, scope):
        if self.replaceable and self.chance(0.25):
            ref, kind = self.rng.choice(self.replaceable)
            return phrase(f"{ref} as @", self.term(kind, scope.deeper()))
        if self.functions and self.chance(0.3):
            name, kinds, result = self.rng.choice(self.functions)
            alike = [f for f, k, r in self.functions if f != name and (k, r) == (kinds, result)]
            mock = self.rng.choice(alike) if alike else self.literal(result)
            return phrase(f"{name} as @", mock)
        return replace(self.form(self.grammar.REPLACEMENTS, scope), is_term=False)

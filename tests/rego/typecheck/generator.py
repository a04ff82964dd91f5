"""Random, mostly safe Rego programs in which types often clash."""

_SCALARS = ["1", "0", "2.5", "-1", '"a"', '"b"', "true", "null"]
_KEYS = ["0", "1", '"a"', '"b"']
_CALLS = [
    *("upper({})", "count({})", "abs({})", "sum({})", "max({})", "sort({})", "is_string({})"),
    *("concat({}, {})", 'concat(",", {})', 'split({}, ",")', 'sprintf("", {})', "union({})"),
    *("object.get({}, {}, {})", "object.keys({})", "object.union({}, {})", "json.marshal({})"),
    *("array.concat({}, {})", "numbers.range(1, {})", "object.remove({}, {})", "to_number({})"),
    *("({} + {})", "({} - {})", "({} | {})", "({} == {})", "({} < {})", "({} in {})"),
]


class Generator:
    def __init__(self, rng):
        self.rng = rng
        self.rules = []
        self.functions = []
        self.names = 0

    def program(self):
        lines = ["import future.keywords.not"] if self.rng.random() < 0.15 else []
        for index in range(self.rng.randint(1, 3)):
            lines += self.definitions(f"r{index}")
        return "\n".join(lines)

    def definitions(self, name):
        head = self.rng.choice(
            [
                *("{n} := {v}", "{n} := {v}", "{n} contains {v}", "{n}[{k}] := {v}"),
                *("{n}({a}) := {v}", "{n}({a}) := {v}", "{n}.a := {v}", "{n}[{k}] contains {v}"),
                *("{n}[{k}][{k}] := {v}", "{n}[{k}].a := {v}"),
            ]
        )
        lines = []
        for _ in range(self.rng.choice([1, 1, 2])):
            known = []
            argument = self.pattern(known) if "{a}" in head else ""
            inner = list(known)
            body = self.body(inner, 2)
            parts = {"a": argument, "k": self.term(inner, 0), "v": self.term(inner, 2)}
            lines.append(f"{head.format(n=name, **parts)} if {{ {body} }}")
            if "[" not in head and "contains" not in head and self.rng.random() < 0.15:
                lines[-1] += f" else := {self.term(known, 1)}"
        (self.functions if "{a}" in head else self.rules).append(name)
        return lines

    def fresh(self, known):
        self.names += 1
        known.append(f"v{self.names}")
        return known[-1]

    def pattern(self, known):
        shape = self.rng.choice(["{}", "{}", "{}", "{}", "[{}]", "[{}, {}]", '{{"a": {}}}'])
        return shape.format(*(self.fresh(known) for _ in range(shape.count("{}"))))

    def body(self, known, depth):
        return "; ".join(self.expression(known, depth) for _ in range(self.rng.randint(1, 3)))

    def expression(self, known, depth):
        value = self.term(known, depth)
        match self.rng.randrange(12):
            case 0 | 1:
                return f"{self.fresh(known)} := {value}"
            case 2:
                return f"{self.pattern(known)} {self.rng.choice([':=', '='])} {value}"
            case 3:
                return f"some {self.fresh(known)}, {self.pattern(known)} in {value}"
            case 4:
                return f"{value} {self.rng.choice(['==', '='])} {self.term(known, 1)}"
            case 5:
                return f"not ({value})"
            case 6 if depth:
                inner = list(known)
                item = self.fresh(inner)
                return f"every {item} in {value} {{ {self.body(inner, depth - 1)}; {item} }}"
            case 7:
                return f"{self.rng.choice([*self.rules, *known, 'input'])}[{self.pattern(known)}]"
            case 8:
                return self.rng.choice([f"print([{value}])", f"input with input as {value}"])
            case 9 if depth == 2:  # not nested: OPA 1.17 crashes on some of those
                return f'{self.fresh(known)} := $"{{{value}}}"'
        return f"({value})" if value[0] == "{" else value

    def term(self, known, depth):
        choose = self.rng.choice
        names = [*known, *known, *self.rules, *self.rules, "input.x"]
        match self.rng.randrange(9 if depth else 3):
            case 0:
                return choose(_SCALARS)
            case 1 | 2:
                return choose(names)
            case 3:
                return f"{choose(names)}[{choose([*_KEYS, self.term(known, depth - 1)])}]"
            case 4 | 5:
                shape = choose(
                    ["[{}]", "[{}, {}]", "{{{}, {}}}", '{{"a": {}}}', "{{{}: {}}}", "[]", "set()"]
                )
            case 6:
                inner = list(known)
                body = self.body(inner, depth - 1)
                shape = choose(["[({}) | {}]", "{{({}) | {}}}", '{{"a": ({}) | {}}}'])
                return shape.format(self.term(inner, depth - 1), body)
            case _:
                own = [f"{name}({{}})" for name in self.functions]
                shape = choose(own if own and self.rng.random() < 0.6 else _CALLS)
        return shape.format(*(self.term(known, depth - 1) for _ in range(3)))

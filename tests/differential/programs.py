"""Random programs: modules of rules in every form, with data, inputs and paths to ask for."""

import random
from dataclasses import dataclass

from tests.differential import grammar
from tests.differential.bodies import KINDS, Scope, Writer
from tests.differential.code import Code, conjunction, listing, phrase
from tests.differential.documents import DATABASE, INPUT, document, value

_INPUTS = 3


@dataclass(frozen=True)
class Program:
    modules: dict[str, Code]  # each after those that it uses
    data: dict
    inputs: list[dict]
    paths: list[str]

    def sources(self):
        return {name: str(code) for name, code in self.modules.items()}


def generate(seed, number):
    """The same seed and number always give the same program."""
    rng = random.Random(f"{seed}:{number}")
    modules, data = {}, {"db": document(rng, DATABASE)}
    main = Module(rng, uses_library=rng.random() < 0.3)
    if main.uses_library:
        library = Module(rng, uses_library=False)
        for name in ("a", "b"):
            library.add_rule(name)
        modules["lib.rego"] = library.code("lib")
        data["lib"] = {"ab": value(rng, "any")}
        prefix = rng.choice(("data.lib", "lib"))
        main.imports += ["import data.lib"] * (prefix == "lib")
        main.rules += [(f"{prefix}.{ref}", kind) for ref, kind in library.rules]
        main.functions += [(f"{prefix}.{name}", *rest) for name, *rest in library.functions]
    names = [f"r{index}" for index in range(rng.randint(2, 5))]
    for name in names:
        main.add_rule(name)
    modules["t.rego"] = main.code("t")
    inputs = [document(rng, INPUT) for _ in range(_INPUTS)]
    return Program(modules, data, inputs, [*(f"t/{name}" for name in names), "t"])


class Module(Writer):
    def __init__(self, rng, *, uses_library):
        super().__init__(rng, uses_library=uses_library)
        self.imports = ["import future.keywords.not"] * self.has_future_not
        self._lines = ["same(x) := x", "hidden := 1"]

    def code(self, package):
        return phrase(f"package {package}\n@\n", listing("\n", self.imports + self._lines))

    def add_rule(self, name):
        if self.chance(0.35):
            self._lines += self._function(f"f_{name}")
        forms = (self._complete, self._guarded, self._set, self._object, self._ref_heads)
        self._lines += self.rng.choices(forms, weights=(5, 2, 4, 2, 2))[0](name)

    def _block(self, scope, *, iterates, first=()):
        body = self.body(scope, iterates=iterates, separator="\n\t", first=first)
        return phrase(" if {\n\t@\n}", body)

    def _branch(self, kind, scope, *, iterates=False, first=()):
        block = self._block(scope, iterates=iterates, first=first)
        return phrase(" := @@", self.term(kind, scope), block)

    def _chain(self, kind, arguments, *, iterates=False):
        """A value and its body, with perhaps some `else` branches."""
        first = self._branch(kind, Scope(dict(arguments)), iterates=iterates)
        others = [
            phrase(" else@", self._branch(kind, Scope(dict(arguments), depth=2)))
            for _ in range(self.rng.choice((0, 0, 1, 2)))
        ]
        if self.chance(0.3):
            others.append(phrase(" else := @", self.term(kind, Scope(dict(arguments), depth=1))))
        return phrase("@@", first, listing("", others))

    def _default(self, head, kind):
        return [phrase(f"default {head} := @", self.literal(kind))] * self.chance(0.45)

    def _publish(self, name, kind):
        self.rules.append((name, kind))
        self.replaceable.append((name, kind))

    def _complete(self, name):
        kind = self.rng.choice(KINDS)
        if self.chance(0.3):
            kind = self.rng.choice(("array", "set", "object"))
            lines = [phrase(f"{name} := @", self.comprehension(kind, Scope(depth=4)))]
        else:
            lines = [
                phrase(f"{name}@", self._chain(kind, {}, iterates=self.chance(0.1)))
                for _ in range(2 if self.chance(0.08) else 1)
            ]
        lines += self._default(name, kind)
        self._publish(name, kind)
        return lines

    def _guarded(self, name):
        """Many definitions, each behind the tests that a rule index sorts them by."""
        kind = self.rng.choice(("bool", "bool", "set", "set", "str"))
        lines = []
        # Regate indexes a rule only from twenty definitions on.
        for index in range(
            self.rng.randint(22, 40) if self.chance(0.25) else self.rng.randint(3, 12)
        ):
            scope = Scope(depth=1)
            guards = [self.form(grammar.GUARDS, scope) for _ in range(self.rng.choice((1, 1, 2)))]
            head = {"bool": name, "set": f"{name} contains {index}", "str": f'{name} := "{index}"'}
            if kind == "str":
                guards.append(f"input.n == {index % 4}")
            if self.chance(0.3):
                block = self._block(scope, iterates=self.chance(0.3), first=guards)
            else:
                block = phrase(" if { @ }", conjunction(guards))
            lines.append(phrase(f"{head[kind]}@", block))
        lines += self._default(name, kind) if kind != "set" else []
        self._publish(name, kind)
        return lines

    def _partial(self, head):
        """A definition whose `head` has holes for terms, or `@` twice for a key and its value."""
        scope = Scope()
        block = self._block(scope, iterates=True)
        scope.depth = 2
        filled = phrase(head, *self.entry(scope)) if "@" in head else self.fill(head, scope)
        return phrase("@@", Code(filled.parts), block)

    def _set(self, name):
        member = self.rng.choice(("<any>", "<any>", "[<any>, <any>]", '{"msg": <str>, "v": <any>}'))
        count = self.rng.choice((1, 2, 2, 3))
        lines = [self._partial(f"{name} contains {member}") for _ in range(count)]
        self._publish(name, "set")
        return lines

    def _object(self, name):
        lines = [self._partial(f"{name}[@] := @") for _ in range(self.rng.choice((1, 1, 2)))]
        self._publish(name, "object")
        return lines

    def _ref_heads(self, name):
        heads = (
            f"{name}[<str>] contains <any>",
            f"{name}[<any>].all contains <any>",
            f"{name}.c[@] := @",
            f"{name}[@].d := @",
            f"{name}[<str>][<num>] := true",
        )
        lines = [self._partial(head) for head in self.rng.sample(heads, self.rng.choice((1, 1, 2)))]
        if self.chance(0.5):
            leaf = self.rng.choice(("e", "e.f", "b.e"))
            lines.append(phrase(f"{name}.{leaf}@", self._branch("any", Scope())))
            self.rules.append((f"{name}.{leaf}", "any"))
        self.rules.append((name, "object"))
        return lines

    def _function(self, name):
        choices = ("any", "any", "str", "num", "record", "strs")
        kinds = tuple(self.rng.choice(choices) for _ in range(self.rng.choice((1, 1, 2))))
        result = self.rng.choice(("any", "any", "bool", "num", "str", "array"))
        if self.chance(0.4):
            lines = [self._case(name, kinds, result) for _ in range(self.rng.randint(2, 4))]
        else:
            arguments = {f"p{index}": kind for index, kind in enumerate(kinds)}
            lines = [phrase(f"{name}({', '.join(arguments)})@", self._chain(result, arguments))]
        lines += self._default(f"{name}({', '.join('_' * len(kinds))})", result)
        self.functions.append((name, kinds, result))
        return lines

    def _case(self, name, kinds, result):
        """One definition of a function, chosen by a pattern or by a test of its first argument."""
        scope, patterns, tests = Scope(depth=1), [], []
        for kind in kinds:
            luck = self.rng.random()
            if kind == "strs" and luck < 0.7:
                patterns.append(phrase(f"[{self.declare(scope, 'str')}, @]", self.literal("str")))
            elif kind in ("any", "str", "num") and luck < 0.4:
                patterns.append(self.literal(kind))
            elif luck < 0.5 and kinds[0] == kind and scope.variables:
                patterns.append(next(iter(scope.variables)))
            else:
                patterns.append(self.declare(scope, kind))
                subject = f"{patterns[-1]}.kind" if kind == "record" else patterns[-1]
                wanted = self.literal("str" if kind == "record" else kind)
                tests += [phrase(f"{subject} == @", wanted)] * (not tests)
        head = phrase(f"{name}({', '.join('@' * len(patterns))})", *patterns)
        condition = phrase(" if { @ }", conjunction(tests))
        return phrase("@ := @@", head, self.term(result, scope), condition)

"""Random templates, each with its constraint, and random objects for them to judge.

The Rego is written as `differential.programs` writes it. `input` then becomes the object's field
`data`, and `data.db` the parameters.
"""

import re
from dataclasses import dataclass, replace

from regate import Policy, RegoError
from tests.differential.bodies import KINDS, Scope
from tests.differential.code import Code, phrase
from tests.differential.documents import DATABASE, INPUT, document
from tests.differential.programs import Module
from tests.differential.translations import grammar
from tests.support.cluster import manifest
from tests.support.cluster_policies import constraint, kinds, policy_of, template
from tests.support.translations import GROUP, request_for

# The second is built in, and so is translated as a Pod is, but its `data` can hold anything.
CUSTOM, BUILT_IN = (GROUP, "Thing"), ("apps", "ControllerRevision")

_TEXTS = ["a/b/", "/", " a ", "a\nb", "É/é", "K", "\u212a", "ß", "𝒳b", "aa", "a,b", "0", "2", '"']
_AMOUNTS = """
    0 1 2 -1 0.5 .5 1. +1 100 1000 1e3 1e100 0x1p40 1_0 1.2.3 0.1234567890123456789 0.20 m 1m 200m
    201m 500m 1k 1Ki 1Gi 1gb 1025Mi 1073741824 1073741825 1Ei 2E 1e30 +2Gi 1Xi 10000000000000001
""".split()  # noqa: SIM905
_ODD = [None, None, False, 0, -1, 0.5, 2**63 - 1, "", "a", [], [[]], [None], ["a", 1], {}]
_ODD += [{"a": {"b": 1}}, {"a": [0]}, {"a": None, "b": False}, [{"a": 1}]]
_UNKNOWN = re.compile(r"\b(input|p|[prx]\d+)\b")
_DEEPEST = 2  # below a deeper term, there is mostly something that is refused
_SEEN = 'some v in data.t.seen; text := sprintf("%v", [[v]])'  # as Rego, in brackets


@dataclass(frozen=True)
class Case:
    code: Code
    parameters: dict
    kind: tuple[str, str]
    failure_policy: str

    def rego(self):
        return _relocated(str(self.code)).removeprefix("package t\n")

    def policy(self, name):
        spec = {"parameters": self.parameters, "failurePolicy": self.failure_policy}
        return policy_of(
            template("T", self.rego()), constraint("T", name, kinds(*self.kind), **spec)
        )


def random_object(rng, kind):
    faults = rng.choice((0, 0.02, 0.05, 0.15))
    data = document(rng, INPUT, faults=0) | {name: rng.choice(_AMOUNTS) for name in "qr"}
    kept = {k: _varied(rng, item, faults) for k, item in data.items() if rng.random() > faults}
    return manifest(f"{kind[0]}/v1", kind[1], "a", namespace="default", data=kept, revision=1)


def _varied(rng, given, faults):
    luck = rng.random()
    if luck < faults:
        return rng.choice(_ODD)
    if type(given) is dict:
        return {k: _varied(rng, v, faults) for k, v in given.items() if rng.random() > faults}
    if type(given) is list:
        return [_varied(rng, each, faults) for each in given]
    if type(given) is str and luck < 0.25:
        return rng.choice(_TEXTS)
    # A fraction breaks an assumption, and the denial would hide what else is wrong.
    return rng.randint(-2, 3) if isinstance(given, float) and luck < 0.7 else given


def random_case(rng, kind, objects):
    """Raises `RegoError` if the compiler's check of types does not take it."""
    parameters = {name: _varied(rng, item, 0) for name, item in document(rng, DATABASE).items()}
    writer = _Template(rng, uses_library=False)
    for index in range(rng.choice((0, 0, 1, 1, 2))):
        writer.add_rule(f"r{index}")
    if writer.chance(0.6):
        writer.add_probe(
            [{"review": request_for(o).review, "parameters": parameters} for o in objects]
        )
    else:
        for _ in range(rng.choice((1, 1, 2))):
            writer.add_violation()
    return Case(writer.code("t"), parameters, kind, rng.choice(("Fail", "Fail", "Ignore")))


def _relocated(text):
    text = re.sub(r"\binput\b(?!\.review)", "input.review.object.data", text)
    return text.replace("data.db", "input.parameters")


class _Template(Module):
    grammar = grammar

    def term(self, kind, scope):
        if kind in grammar.CHOICES:
            # The shrinker would put 1 in its place.
            return replace(self.form(grammar.CHOICES[kind], scope), is_term=False)
        scope = replace(scope, depth=min(scope.depth, _DEEPEST))
        made = super().term(kind, scope)
        # What does not read the request is folded away, and tests little.
        return made if _UNKNOWN.search(str(made)) else super().term(kind, scope)

    def add_rule(self, name):
        if self.chance(0.6):
            self._lines += self._function(f"f_{name}")
        forms = (self._complete, self._set, self._object, self._ref_heads, lambda _: [])
        self._lines += self.rng.choices(forms, weights=(6, 6, 1, 1, 4))[0](name)

    def add_violation(self):
        scope = Scope()
        block = self._block(scope, iterates=self.chance(0.5), first=self._twice(scope))
        self._lines.append(phrase("violation contains @@", self.term("message", scope), block))

    def _twice(self, outer):
        """At times, one test that holds for a value and not for another."""
        if not self.chance(0.3):
            return []
        name, kind = f"g{len(self._lines)}", self.rng.choice(("any", "str", "num"))
        test = self.form(self.rng.choice((grammar.LIKELY, grammar.UNLIKELY)), Scope({"p": kind}))
        self._lines.append(phrase(f"{name}(p) if {{ @ }}", test))
        hole = "<loose>" if kind == "any" else f"<{kind}>"
        return [phrase(f"{sign}{name}(@)", self.fill(hole, outer)) for sign in ("", "not ")]

    def add_probe(self, inputs):
        """A violation for half of the values that a term has. By luck, few would be met."""
        scope = Scope()
        body = self.body(scope, iterates=self.chance(0.4)) if self.chance(0.5) else "true"
        kind = self.rng.choice((*KINDS, "bool", "bool"))
        forms = "(<amount> <order> <limit>)" if self.chance(0.15) else grammar.TERMS[kind]
        probed = self.form(forms, replace(scope, depth=_DEEPEST + 1))
        rules = _relocated(f"{self.code('t')}seen contains v if {{ {body}; v := {probed} }}")
        policy, seen = Policy.compile({"t.rego": rules}, lazy=True), set()
        for input in inputs:
            try:
                seen.update(each["text"][1:-1] for each in policy.query(_SEEN, input))
            except RegoError:
                continue  # a conflict
        texts = sorted(seen)
        wanted = self.rng.sample(texts, min((len(texts) + 1) // 2, 5)) or ["null"]
        self._lines += [f"wanted(v) if v == {text}" for text in wanted]
        sign = self.rng.choice(("", "", "not "))
        self._lines.append(
            phrase(f'violation contains "no" if {{ @; {sign}wanted(@) }}', body, probed)
        )

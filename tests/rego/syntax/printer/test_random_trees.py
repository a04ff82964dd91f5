"""Whatever operators, brackets and bodies are nested, the printed text parses to the same tree."""

import random

from regate.rego.syntax.printer import format_source, print_tree
from tests.rego.syntax.printer.judging import content, parsed

LEAVES = ["a", "input.b", "1", "-1", '"s"', "`r`", "set()", "{}", "true"]
TERMS = """
(T + T) ~ (T * T) ~ (T - T) ~ (T | T) ~ or(T, T) ~ (T & T) ~ (T == T) ~ (T in T) ~ (T, T in T)
internal.member_2(T, T) ~ [T] ~ [T,¶T] ~ {T} ~ {T: T} ~ f(T) ~ a[T] ~ (T | T)[a] ~ f(T).b ~ {T}[a]
[T | B] ~ {T | B} ~ {T: T | B} ~ $"x{T}"
"""
EXPRESSIONS = """
T ~ T ~ T = T ~ a := T ~ not T ~ not T = T ~ T with input as T ~ some T in T ~ some T, T in T
every k, v in T { B } ~ plus(T, T, T) ~ or(T, T, T) ~ not minus(T, T, T) ~ eq(T, T) ~ mul(T, T)
"""
RULES = """
p := T ~ p if { B } ~ p if {¶B¶} ~ p[T] := T if { B } ~ p contains T if { B } ~ p.q[T] if { B }
p(T) := T if { B } else := T if { B } ~ p if { B } else if {¶B¶}
"""


def expand(rng, table, depth):
    def part(letter):
        if letter == "T":
            return expand(rng, TERMS, depth - 1) if rng.random() < depth / 3 else rng.choice(LEAVES)
        if letter == "B":
            return "; ".join(expand(rng, EXPRESSIONS, depth - 1) for _ in range(rng.randint(1, 2)))
        return "\n" if letter == "¶" else letter

    return "".join(map(part, rng.choice(table.strip().replace("\n", " ~ ").split(" ~ "))))


def test_printing_keeps_the_tree():
    rng, count, tried = random.Random(1), 300, 0
    for _ in range(count):
        imports = rng.choice(["", "", "import future.keywords.not\n"])
        text = f"package t\n{imports}{expand(rng, RULES, 3)}\n"
        if module := parsed(text, 1):
            tried += 1
            assert content(print_tree(module), 1) == content(text, 1), text
            assert content(format_source("t.rego", text), 1) == content(text, 1), text
    assert tried > 0.8 * count

"""Rego at the corners of the grammar, valid or not. Each entry follows a package line."""

_NOT = "import future.keywords.not\n"
_ALL = "import future.keywords\n"

TERMS = r"""
-1 ~ - 1 ~ -0 ~ 1.10 ~ 1e3 ~ 1E+3 ~ 0e0 ~ 01 ~ 1. ~ 1e ~ 1x ~ 0x10 ~ 1_000 ~ 1.2.3 ~ 1e100000
-x ~ - x.y[1] ~ -x * 2 ~ -f(x) ~ --1 ~ -(x) ~ -[1] ~ +1 ~ 1 -1 ~ 1 - -1 ~ (-x).a
"" ~ "é\n\u00e9\/" ~ "\ud83d\ude00" ~ "\ud83d" ~ "\ude00x" ~ "\d" ~ "\u12" ~ "\{" ~ "a ~ 'a'
`` ~ `\d"` ~ `a ~ "a".b ~ "a"[0] ~ "a" "b" ~ true.x ~ null ~ 1[0]
$"" ~ $"a{x}b{y.z}" ~ $"{1}{"s"}{null}" ~ $"\{x}" ~ $"\\{x}" ~ $"}" ~ $"\}" ~ $"{}" ~ $"{x" ~ $x
$`a\n{x}\{` ~ $"{$"{x}"}" ~ $"{{"a": 1}}" ~ $"{x := 1}" ~ $"{x = 1}" ~ $"{not x}" ~ $"{some x}"
$"{x with input as 1}" ~ $"{x; y}" ~ $"{1 + 2}" ~ $"{x}".y ~ $"{[y | y := x]}"
[] ~ [1,] ~ [,1] ~ [,] ~ [1,,2] ~ [1 2] ~ [a | b] ~ [a | b, c] ~ [, a | b] ~ [(a | b)] ~ [a |]
[a | b; c] ~ [a | k, v in c] ~ [a + 1 | b] ~ [a + 1 | b := 1] ~ [(a + 1) | b := 1] ~ [-a | b := 1]
[1, 2 in x] ~ [(1, 2 in x)] ~ [1, 2][0] ~ [1] [0] ~ [x | x := 1][0] ~ [_, _]
{} ~ set() ~ set( ) ~ set(1) ~ set().x ~ {1} ~ {2, 1, 1.0, "a", x, [1], null} ~ {,1} ~ {,} ~ {1,}
{a | b} ~ {a | b, c} ~ {a | b: c} ~ {, a | b: c} ~ {a & b | c} ~ {a: 1} ~ {a: 1,} ~ {, a: 1}
{"b": 1, "a": 2, "b": 3} ~ {x: 1, x: 2} ~ {_: 1, _: 2} ~ {1: 1, true: 2, 1.0: 3} ~ {a: 1, b} ~ {a:}
{a: b | c} ~ {a: b | c, d: e} ~ {a + 1: b | c} ~ {a: b + 1 | c} ~ {a: b + 1 | c := 1} ~ {a in b: c}
{"a": 1}.a ~ {1}[x] ~ {a: 1 b: 2}
a.b.c ~ a. b ~ a .b ~ a.1 ~ a["b"].c[1] ~ a[] ~ a[1, 2 in x] ~ a.in.if.not.default.null ~ a[b][c]
(a).b ~ (a.b).c ~ (a + b).c ~ (f(x))[0] ~ () ~ (a ~ (a = 1) ~ ((a))
f() ~ f(1,) ~ f(,1) ~ f(x).y[0] ~ a.b(x) ~ a["b"](x) ~ f(x = 1) ~ f(1, 2 in x) ~ contains(a, b)
input ~ data.x ~ input[data] ~ x٣ ~ é ~ if ~ if.x ~ in ~ every ~ contains ~ contains.x
1 + 2 * 3 - 4 / 5 % 6 ~ a | b & c + d ~ a == b != c < d | e ~ a in b in c ~ a == b in c == d
a, b in c ~ a, b in c in d ~ a, b, c in d ~ a in[1] ~ a, b in[1] ~ a && b ~ a || b ~ !a ~ a +
"""

EXPRESSIONS = r"""
x = 1 ~ x := 1 ~ x = y = 1 ~ x := y := 1 ~ [a, _] := x ~ input := 1 ~ x; y ~ x; ~ ;x ~ x y ~ x and y
not x ~ not x = 1 ~ not not x ~ not {x} ~ not(x) ~ not[1] ~ not.x ~ not if.x ~ x not in y ~ not -1
some x ~ some x, y ~ some x, ~ some ~ some 1 ~ some x.y ~ some _ ~ some input ~ some f(x) ~ some.x
some x in y ~ some k, v in y ~ some [a, b] in y ~ some a, b, c in y ~ some x in y with input as 1
some x with input as 1 ~ some x in y in z ~ not some x in y ~ some x in ~ some (x in y)
some x == 1
every x in y { x } ~ every k, v in y { k; v } ~ every x in y {} ~ every x in y
every [x] in y { x }
every _ in y { z } with input as 1 ~ not every x in y { x } ~ every input in y { x } ~ every x { x }
every x in {1} { x } ~ every.x ~ every
x with input as 1 ~ x with input.a as 1 with data.b as [2] ~ x with f as g ~ x with 1 as 2
x with a
x with f(1) as 2 ~ x with contains as f ~ not x with input as a + 1 ~ x with input as 1, 2 in y
true.x ~ default.x == 1 ~ package.x ~ else[0] ~ x == as.y ~ with.x
"""

RULES = r"""
p ~ p.q ~ p.q.r ~ p[1] ~ p[x] ~ p.q[x] ~ f(1) ~ f(x, y) ~ f() ~ a.b(1) ~ count(x) ~ print(1)
1 ~ "p" := 1 ~ [p] := 1
p = 1 ~ p := 1 ~ p == 1 ~ p + 1 ~ p := ~ p.q := 1 ~ p[x] := 1 ~ p.q.r = 1 ~ f(x) := x ~ f() := 1
a.b(x) := 1 ~ f(x).y := 1 ~ set() := 1 ~ (p) := 1 ~ f (x) := 1 ~ input := 1 ~ data.p := 1
p := 1; q := 2 ~ p := 1 q := 2 ~ p := 1 with input as 1 ~ not p ~ some p ~ p := 1 else := 2
p { x } ~ p {} ~ p = 1 { x } ~ p[x] { x } ~ p.q { x } ~ p[x] = 1 { x } ~ p.q[x] { x } ~ f(x) { x }
p { x } { y } ~ p { x } else { y } ~ p { x } else = 1 { y } else = 2 ~ p { x } else { y } { z }
p[x] { x } else { y } ~ p.q = 1 { x } else = 2 ~ p { x }; q { y } ~ a.b() { x } ~ p { x
p if x ~ p if { x } ~ p if ~ p if {} ~ p if {x, y} ~ p if {x: y} ~ p if {x | y} ~ p if {x}[y]
p if {x} == y ~ p if set() ~ p if ({x}) ~ p if {x} with input as 1 ~ p if not {x} ~ p if x; y
p if { x } { y } ~ f(_) if { _ } { y } ~ p if x { y } ~ p if[1] ~ p := 1 if[1] ~ p := 1 if { x }
p[x] if x ~ p [x] if x ~ p.q if x ~ p[x] := 1 if x ~ p[a.b] if x ~ p[1] := 1 if x ~ p[x].q[y] if x
f(x) if x ~ f (x) if x ~ f() if x ~ a.b(x) if x ~ a.b(x) := 1 if x ~ f([x, _], 1) if x
p contains 1 ~ p contains x if x ~ p.q contains x if { x } ~ p[x] contains y if y ~ p contains
p contains x { x } ~ f(x) contains 1 ~ p contains 1 := 2 ~ p contains[1]
p contains x if x else := 1
p if x else := 1 ~ p := 1 if x else = 2 if y else if { z } ~ p if x else ~ p if x else { y }
p if x else := 1 else := 2 ~ p if x else if {y} == 1 ~ p[x] if x else := 1 ~ p[1] if x else := 1
f(_, [_]) := _ if x else := _ ~ p if x else.y := 1 ~ p if x else if
default p := 1 ~ default p = {"a": [1]} ~ default p ~ default p.q ~ default p.q := 1 ~ default 1
default p := x ~ default p := input ~ default p := f(1) ~ default p := [x | x := 1]
default p := -1
default p := $"{x}" ~ default p := $"a" ~ default p contains 1 ~ default p := 1 if x
default p { x }
default f(_, _) := 1 ~ default f(x, x) := 1 ~ default f(1) := 1 ~ default f([x]) := 1
default.p := 1 ~ default if.x := 1 ~ if.x := 1 ~ if := 1 ~ contains := 1 ~ contains(a) := 1
contains(a) { a } ~ in := 1 ~ not.x if y ~ package b ~ package.x := 1 ~ import.x := 1
import input ~ import data.a["b-c"] as d ~ import data.a[1] ~ import data.a[x] ~ import a.b ~ import
import data.a as b.c ~ import data.a as ~ import data.in ~ import data.not ~ import data.not as n
import data.a as if ~ import future ~ import future.keywords ~ import future.keywords.x
import future.keywords.in as x ~ import future.keywords.not ~ import rego ~ import rego.v2
import rego.v1 ~ import rego.v1 as x ~ import data.f(1) ~ import data.a as input
"""

_LAYOUTS = [
    "p if {\n\tx\n\n\t# why\n\ty # because\n}",
    "p if {\r\n\tx\r\n\ty # because\r\n}\r\n#\r\n",
    "p if {\n\tx\n\t-1\n}",
    "p if {\n\tx\n\t[1]\n\t(y)\n}",
    "p if {\n\tx :=\n\t\t1\n\t\t+ 2\n\twith input as 1\n}",
    "p if {\n\tsome x\n\t[x] = y\n}",
    "p if {\n\tx\n\tin.y\n\twith.z\n}",
    "p := [x |\n\tx := 1\n\tx > 0\n]",
    "p := `a\r\nb`",
    'p := "a\nb"',
    'p := "a\tb"',
    'p := "a\tb\\n"',
    'p := $"{\n\tx # why\n}"',
    "p := $`a\n{x}`",
    "p\n:= 1",
    "p\nif\n{\nx\n}\nelse\n:= 1",
    "p\n[x] := 1",
    "p := 1\n{ x }",
    "p :=\u00a01",
    "p := 1 # \ufeff",
    'p := "\0"',
    "p := 1\x0c",
    "p := 1\nimport data.a",
    "import rego.v1\np { x }",
    "p { x }\nimport rego.v1",
    "import future.keywords.in\np { some x in y; every }",
    "import future.keywords.every\np { every x in y { x in z } }",
    "import future.keywords.if\np[x] if x\nq[x] { x }\nr if x else { y }",
    "import future.keywords.contains\np contains x { x }\ncontains(a) := 1",
    f"{_NOT}p contains x if every y in x {{ y }}",
    f"{_ALL}p if not x\nq contains 1",
    *(
        f"{_NOT}p if {{ {expression} }}"
        for expression in [
            "not x",
            "not f(x) with input as 1",
            "not { x; y }",
            "not { x with input as 1 } with data.a as 2",
            "not { not { x } }",
            "not {}",
            "not {x} == y",
            'not {"a": 1}',
            "not x := 1",
            "not not x",
            "not some x in y",
            'x := $"{not y}"',
        ]
    ),
]


def _entries(table):
    return [entry for line in table.strip().split("\n") for entry in line.split(" ~ ")]


PROGRAMS = [
    *(f"p := {term}" for term in _entries(TERMS)),
    *(f"p if {{ {expression} }}" for expression in _entries(EXPRESSIONS)),
    *(f"p {{ {expression} }}" for expression in _entries(EXPRESSIONS)),
    *_entries(RULES),
    *(_ALL + rule for rule in _entries(RULES) if " if" in rule or "contains" in rule),
    *_LAYOUTS,
]
MODULES = [f"package a\n{program}" for program in PROGRAMS] + [
    *("", "# only a comment", "p := 1", "package", "package a.b[`c`]", "package a[1]"),
    *("package a-b", "package if.not", 'package "a"', "\ufeffpackage a", "package a p := 1"),
]

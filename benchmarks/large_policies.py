"""Policies that are extreme in one way. Each function gives the source, an input and the answer."""


def nested_iterations(size):
    steps = "".join(f"\tsome x{n + 1} in x{n}\n" for n in range(size))
    nested = "deep"
    for _ in range(size):
        nested = [nested]
    return f"package t\np contains x{size} if {{\n\tx0 := input\n{steps}}}", nested, ["deep"]


def separate_rules(size):
    rules = "".join(f'r{n} := {n} if input.name == "n{n}"\n' for n in range(size))
    return f"package t\n{rules}p := r{size - 1}", {"name": f"n{size - 1}"}, size - 1


def chained_rules(size):
    rules = "".join(f"r{n + 1} := r{n} + 1\n" for n in range(size))
    return f"package t\nr0 := input\n{rules}p := r{size}", 0, size


def definitions_of_one_rule(size):
    rules = "".join(f'p contains {n} if input.name == "n{n}"\n' for n in range(size))
    return f"package t\n{rules}", {"name": "n7"}, [7]


def else_chain(size):
    branches = "".join(f" else := {n} if {{ input == {n} }}" for n in range(1, size))
    return f"package t\np := 0 if {{ input == 0 }}{branches}", size - 1, size - 1


def long_body(size):
    steps = "".join(f"\tx{n + 1} := x{n} + 1\n" for n in range(size))
    return f"package t\np := x{size} if {{\n\tx0 := input\n{steps}}}", 0, size


def backwards_body(size):
    steps = "".join(f"\tx{n + 1} = x{n}\n" for n in reversed(range(size)))
    return f"package t\np := x{size} if {{\n{steps}\tx0 = input\n}}", 1, 1


def constant_literal(size):
    items = ", ".join(f'"item{n}"' for n in range(size))
    return f"package t\np := count({{{items}}})", None, size


def computed_literal(size):
    items = ", ".join(f"input.k{n % 2}" if n % 10 == 0 else str(n) for n in range(size))
    return f"package t\np := count([{items}])", {"k0": 0, "k1": 1}, size


def nested_comprehensions(size):
    inner = "input"
    for n in range(size):
        inner = f"[x{n} | some x{n} in {inner}]"
    return f"package t\np := {inner}", [1, 2], [1, 2]

"""A JSON syntax tree as the indented outline that `opa parse` prints."""

from collections.abc import Iterable, Iterator

from regate.rego.values import Array, Object, rego_text


def outline(module: Object) -> Iterator[str]:
    yield "module"
    yield from _under(" package", [_parts("ref", module["package"]["path"])], depth=2)
    for each in module.get("imports", ()):
        yield from _under(" import", [_term(each["path"]), [each.get("alias", "")]], depth=2)
    for rule in module.get("rules", ()):
        yield from (f" {line}" for line in _rule(rule))
    yield from [" annotations"] * len(module.get("annotations", ()))
    yield from [" comment"] * len(module.get("comments", ()))


def _under(label: str, children: Iterable[Iterable[str]], depth: int = 1) -> Iterator[str]:
    yield label
    for child in children:
        for line in child:
            yield " " * depth + line


def _parts(label: str, terms: Iterable[Object]) -> Iterator[str]:
    return _under(label, map(_term, terms))


def _rule(rule: Object) -> Iterator[str]:
    head = rule["head"]
    parts = [_parts("ref", head["ref"])]
    if "args" in head:
        parts.append(_parts("args", head["args"]))
    if "value" in head:
        parts.append(_term(head["value"]))
    rest = [_rule(rule["else"])] if "else" in rule else []
    return _under("rule", [_under("head", parts), _body(rule["body"]), *rest])


def _body(body: Array) -> Iterator[str]:
    return _under("body", map(_expr, body))


def _expr(expr: Object) -> Iterator[str]:
    form = expr["terms"]
    parts = list(map(_term, form)) if isinstance(form, list) else [_form(form)]
    parts += [_parts("with", [each["target"], each["value"]]) for each in expr.get("with", ())]
    return _under(f"expr {'negated ' * ('negated' in expr)}index={expr['index']}", parts)


def _form(form: Object) -> Iterator[str]:
    if "symbols" in form:
        return _parts("somedecl", form["symbols"])
    if "domain" in form:
        return _with_body("every", form)
    return _with_body("not", form) if form["type"] == "not" else _term(form)


def _with_body(label: str, node: Object) -> Iterator[str]:
    terms = [node[name] for name in ("term", "key", "value", "domain") if node.get(name)]
    return _under(label, [*map(_term, terms), _body(node["body"])])


def _term(term: Object) -> Iterator[str]:
    kind, value = term["type"], term["value"]
    if kind == "var":
        yield "_" if value.startswith("$") else value
    elif kind in ("null", "templatestring"):
        yield kind
    elif kind == "object":
        yield from _parts(kind, (part for entry in value for part in entry))
    elif kind.endswith("comprehension"):
        yield from _with_body(kind, value)
    elif isinstance(value, list):
        yield from _parts(kind, value)
    else:
        yield rego_text(value)

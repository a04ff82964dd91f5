"""Writes values and Gatekeeper's `match` as CEL. Text from a bundle only ever becomes a literal."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from regate.admission.model.matching import Kinds, Match
from regate.admission.model.requests import BOOKKEEPING
from regate.admission.model.selectors import Selector
from regate.rego.values import Value

ANY_OBJECT = "object == null ? oldObject : object"

_INT64 = range(-(2**63), 2**63)
IS_NAMESPACE = "request.kind.group == '' && request.kind.kind == 'Namespace'"
# Lists of namespaces take a Namespace by its own name, and pass other cluster-scoped objects.
HOME = f"{IS_NAMESPACE} ? ({ANY_OBJECT}).metadata.name : request.?namespace.orValue('')"


def literal(value: Value) -> str:
    """Members are `dyn`, since the API server refuses a literal that mixes types."""
    if isinstance(value, dict):
        entries = (f"{literal(key)}: dyn({literal(item)})" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list):
        return f"[{', '.join(f'dyn({literal(item)})' for item in value)}]"
    if value is None or isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    return str(value) if isinstance(value, int) and value in _INT64 else repr(float(value))


def with_names(expression: str, names: Mapping[str, str]) -> str:
    """Binds each of these names that the expression uses. CEL has no `let`."""
    for name, value in names.items():
        if re.search(rf"(?<![\w.]){name}\b", expression):
            expression = f"[{value}].map({name},\n{expression}\n)[0]"
    return expression


def match_conditions(
    match: Match, excluded: Sequence[str], *, has_object_selector: bool
) -> Iterator[tuple[str, str]]:
    """The name and expression of each test that a policy's rules and selectors cannot make."""
    if match.kinds:
        yield "kinds", " || ".join(map(is_of, match.kinds))
    if tests := " && ".join(_object_tests(match, has_object_selector)):
        yield "object", f"[object, oldObject].exists(o, o != null && {tests})"
    if match.namespaces:
        yield "namespaces", f"[{HOME}].all(n, n == '' || {globs('n', match.namespaces)})"
    if excluded := (*match.excluded_namespaces, *excluded):
        yield "excluded-namespaces", outside_namespaces(excluded)
    if users := match.exempt_users:
        yield "exempt-users", f"!(request.userInfo.?username.orValue('') in {strings(users)})"
    if groups := match.exempt_groups:
        member = f"request.userInfo.?groups.orValue([]).exists(g, g in {strings(groups)})"
        yield "exempt-groups", f"!{member}"
    if match.skip_teardown:
        same = f"{_same('', ['metadata'])} && {_same('.metadata', sorted(BOOKKEEPING))}"
        yield "skip-teardown", f"!(request.operation == 'UPDATE' && {same})"


def outside_namespaces(patterns: Iterable[str]) -> str:
    return f"[{HOME}].all(n, n == '' || !({globs('n', patterns)}))"


def excluded_globs(expression: str) -> list[str]:
    """The patterns with a `*` that `outside_namespaces` was given."""
    forms = {"startsWith": "{}*", "endsWith": "*{}", "contains": "*{}*"}
    tests = re.findall(rf'\bn\.({"|".join(forms)})\("([^"]*)"\)', expression)
    return [forms[test].format(stem) for test, stem in tests]


def strings(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def is_of(kinds: Kinds) -> str:
    parts = {"group": kinds.api_groups, "kind": kinds.kinds}
    tests = (
        f"request.kind.{part} in {strings(names)}"
        for part, names in parts.items()
        if names and "*" not in names
    )
    return f"({' && '.join(tests) or 'true'})"


def globs(subject: str, patterns: Iterable[str]) -> str:
    return " || ".join(_glob(subject, pattern) for pattern in patterns)


def selects(selector: Selector, obj: str) -> str:
    tests = [_has_label(key, [value]) for key, value in selector.match_labels.items()]
    for each in selector.match_expressions:
        test = _has_label(each.key, each.values)
        tests.append(test if each.operator in ("In", "Exists") else f"!({test})")
    labels = f"dyn({obj}.?metadata.?labels.orValue({{}}))"
    return f"[{labels}].all(labels, {' && '.join(tests) or 'true'})"


def _has_label(key: str, values: Sequence[str]) -> str:
    is_there = f"{literal(key)} in labels"
    return f"{is_there} && labels[{literal(key)}] in {strings(values)}" if values else is_there


def _glob(subject: str, pattern: str) -> str:
    stem = literal(pattern.strip("*"))
    if pattern.startswith("*"):
        return f"{subject}.{'contains' if pattern.endswith('*') else 'endsWith'}({stem})"
    return f"{subject}.startsWith({stem})" if pattern.endswith("*") else f"{subject} == {stem}"


def _object_tests(match: Match, has_object_selector: bool) -> Iterator[str]:
    """Of the old object or the new, as `o`. One of them must pass all the tests."""
    if pattern := match.name:
        fields = ("name", "generateName") if pattern.endswith("*") else ("name",)
        tests = (_glob(f"o.?metadata.?{field}.orValue('')", pattern) for field in fields)
        yield f"({' || '.join(tests)})"
    if labels := match.label_selector:
        namespaces = match.namespace_selector if match.covers_kind("", "Namespace") else None
        if match.name or namespaces or not has_object_selector:
            yield selects(labels, "o")
        if namespaces:
            yield f"(!({IS_NAMESPACE}) || {selects(namespaces, 'o')})"


def _same(path: str, ignored: Sequence[str]) -> str:
    new, old = f"object{path}", f"oldObject{path}"
    equal = f"k in {new} && k in {old} && {new}[k] == {old}[k]"
    return f"[{new}, {old}].all(o, o.all(k, k in {strings(ignored)} || ({equal})))"

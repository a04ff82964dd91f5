"""Finds the syntax in a module that another host could not read."""

from collections.abc import Iterator, Set

from regate.rego.errors import COMPILE_ERROR, PARSE_ERROR, TYPE_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.restrictions.capabilities import Capabilities
from regate.rego.syntax.lexer import RESERVED_WORDS, TEMPLATE_START, V1_WORDS, tokenize
from regate.rego.syntax.nodes import FUTURE_KEYWORDS, REGO_V1, Constant, Module, Rule
from regate.rego.syntax.parser import parse_source


def unsupported_syntax(module: Module, capabilities: Capabilities) -> Iterator[RegoError]:
    features = capabilities.features
    has_v1 = "rego_v1" in features
    keywords = capabilities.future_keywords | (V1_WORDS if has_v1 else frozenset())
    for each in module.imports:
        if each.path == REGO_V1 and not (has_v1 or "rego_v1_import" in features):
            yield _unsupported("the import `rego.v1`", each.location)
        elif each.path[:2] == FUTURE_KEYWORDS and not keywords.issuperset(each.path[2:]):
            yield _unsupported(f"the keyword `{each.path[2]}`", each.location)
    yield from _token_errors(module, features, keywords)
    if not (has_v1 or "rule_head_refs" in features):
        for rule in module.rules:
            yield from _head_errors(rule, "rule_head_ref_string_prefixes" in features)


def _token_errors(module: Module, features: Set[str], keywords: Set[str]) -> Iterator[RegoError]:
    imports = [each.path[2:] for each in module.imports if each.path[:2] == FUTURE_KEYWORDS]
    lacking = V1_WORDS - keywords if () in imports and module.version == 0 else frozenset()
    imported = {word for each in imports for word in each}
    if module.version == 1 or () in imports or "not" in imported:
        imported |= V1_WORDS
    elif "every" in imported:
        imported.add("in")
    reserved = (RESERVED_WORDS | imported) - lacking
    tokens = tokenize(source := module.location.source)
    texts = tokens.texts
    for index, text in enumerate(texts[:-1]):
        if tokens.kinds[index] == TEMPLATE_START and "template_strings" not in features:
            subject = "a template string"
        elif text not in reserved and text not in lacking:
            continue
        elif texts[index - 1] == "." or (
            texts[index + 1] == "." and tokens.ends[index] == tokens.starts[index + 1]
        ):
            is_import = texts[max(index - 4, 0) : index] == ["future", ".", "keywords", "."]
            if "keywords_in_refs" in features or text in lacking or is_import:
                continue
            subject = f"the keyword `{text}` in a ref"
        elif text in lacking and not (text == "contains" and texts[index + 1] == "("):
            subject = f"the keyword `{text}`"
        else:
            continue
        yield _unsupported(subject, Location(source, tokens.starts[index], tokens.ends[index]))


def _head_errors(rule: Rule, has_prefixes: bool) -> Iterator[RegoError]:
    prefix = rule.path if rule.contains else rule.path[:-1]
    if not has_prefixes and (prefix or (rule.path and rule.args is not None)):
        yield _unsupported("a ref as a rule's head", rule.head_location, COMPILE_ERROR)
    elif not all(isinstance(step, Constant) and type(step.value) is str for step in prefix):
        subject = "a key that is no string within a rule's head"
        yield _unsupported(subject, rule.head_location, TYPE_ERROR)


def _unsupported(subject: str, location: Location, code: str = PARSE_ERROR) -> RegoError:
    return RegoError(code, f"{subject} is not supported by the capabilities", location)


def other_version_errors(module: Module) -> Iterator[RegoError]:
    """Why a module does not mean the same in the Rego version that it was not read as."""
    source, other = module.location.source, 0 if module.version else 1
    hint = "with `import rego.v1`, a file reads the same in both versions"
    try:
        rules = parse_source(source, 1 if other else 0, annotations=False).rules
    except RegoError as error:
        for each in error.errors:
            yield RegoError(each.code, f"in Rego v{other}: {each.message}", each.location, hint)
        return
    # v0 reads `allow := true if { ... }` as an unconditional rule, and another named `if`.
    spans = {(rule.location.start, rule.location.end) for rule in rules}
    for rule in module.rules:
        if (rule.location.start, rule.location.end) not in spans:
            message = f"Rego v{other} reads this rule differently"
            yield RegoError(PARSE_ERROR, message, rule.head_location, hint)
    tokens = tokenize(source)
    for kind, start, end in zip(tokens.kinds, tokens.starts, tokens.ends, strict=True):
        if kind == TEMPLATE_START:
            message = "Rego v0 has no template strings"
            yield RegoError(PARSE_ERROR, message, Location(source, start, end), "use `sprintf`")

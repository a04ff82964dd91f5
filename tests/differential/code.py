"""Rego text held as a tree, so that a program can be shrunk piece by piece."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Code:
    parts: tuple  # strings and `Code`
    separator: str | None = None  # given for a list, whose parts may be left out
    is_term: bool = False
    if_empty: str = ""

    def __str__(self):
        return (self.separator or "").join(map(str, self.parts)) or self.if_empty


def phrase(template, *parts, is_term=False):
    """The template with each `@` replaced by the next part."""
    first, *texts = template.split("@")
    woven = [piece for pair in zip(parts, texts, strict=True) for piece in pair]
    return Code((first, *woven), is_term=is_term)


def term(template, *parts):
    return phrase(template, *parts, is_term=True)


def listing(separator, parts):
    return Code(tuple(parts), separator)


def conjunction(lines, separator="; "):
    return Code(tuple(lines), separator, if_empty="true")


def simpler(code):
    """Each way of making the code smaller in one step, outermost first."""
    if code.separator is not None:
        for index in reversed(range(len(code.parts))):
            yield replace(code, parts=code.parts[:index] + code.parts[index + 1 :])
    if code.is_term:
        if len(str(code)) > len('"a"'):
            yield from map(term, ("1", '"a"'))
        yield from _inner_terms(code)
    for index, part in enumerate(code.parts):
        for smaller in simpler(part) if isinstance(part, Code) else ():
            yield replace(code, parts=(*code.parts[:index], smaller, *code.parts[index + 1 :]))


def _inner_terms(code):
    for part in code.parts:
        if isinstance(part, Code):
            yield from [part] if part.is_term else _inner_terms(part)

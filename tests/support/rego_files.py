"""Every Rego module in the shared corpora, and the same with its spacing disturbed."""

import tarfile

import yaml

from regate.rego.location import Source
from regate.rego.syntax.lexer import NAME, TEMPLATE_END, TEMPLATE_START, tokenize
from tests.support.corpora import read_corpus
from tests.support.requirements import require_shared

_OPENERS = {"{", "[", "(", ",", "|", ":=", "==", "=", "+", ":", ";"}
_CLOSERS = {"}", "]", ")", "with", "else"}


def corpus_modules():
    """The distinct texts, in a fixed order."""
    texts = [text for case in read_corpus("opa-conformance.jsonl.gz") for text in _modules(case)]
    for name in ("gatekeeper.jsonl.gz", "edge-cases.jsonl"):
        texts += [text for group in read_corpus(name) for text in group["modules"].values()]
    corpora = require_shared("corpora")
    for path in sorted(corpora.rglob("*.rego")):
        texts.append(path.read_bytes().decode())
    for path in sorted(corpora.rglob("*.tar.gz")):
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and member.name.endswith(".rego"):
                    texts.append(archive.extractfile(member).read().decode())
                elif member.isfile() and member.name.endswith(".yaml"):
                    texts += _embedded(archive.extractfile(member).read())
    return list(dict.fromkeys(texts))


def _modules(case):
    return case.get("modules") or []


def _embedded(content):
    """The modules in a file of ConstraintTemplates."""
    if b"rego:" not in content:
        return []
    try:
        events = list(yaml.parse(content, yaml.CSafeLoader))
    except yaml.YAMLError:
        return []
    scalars = (getattr(event, "value", "") for event in events)
    return [text for text in scalars if text.lstrip().startswith("package ")]


def disturbed(text, rng, *, comments=0.0):
    """The same tokens with other indents, spaces and line breaks, and perhaps more comments."""
    tokens = tokenize(Source("", text))
    pieces, end, templates = [], 0, 0
    rate = rng.choice([0.03, 0.1, 0.3])
    for at, kind in enumerate(tokens.kinds[:-1]):
        gap = text[end : tokens.starts[at]]
        if at and not templates and rng.random() < rate:
            gap = _other_gap(gap, tokens.kinds[at - 1], kind, rng)
            if "\n" in gap and "METADATA" not in gap and rng.random() < comments:
                gap = rng.choice([f" # note {at}", f"\n# note {at}"]) + gap[gap.index("\n") :]
        pieces += [gap, tokens.texts[at]]
        end = tokens.ends[at]
        templates += (kind == TEMPLATE_START) - (kind == TEMPLATE_END)
    changed = "".join(pieces) + text[end:]
    return changed.replace("\n", "\r\n") if rng.random() < 0.05 else changed


def _other_gap(gap, before, after, rng):
    indent = rng.choice(["", " ", "   ", "\t", "\t \t"])
    if "#" in gap:
        return gap if "METADATA" in gap else " " + gap + rng.choice(["", "\n"]) + indent
    if before in _OPENERS or after in _CLOSERS:
        tight = before in _OPENERS and before != "+" and after == NAME
        return rng.choice(["" if tight else " ", "  ", "\n" + indent, " \n\n" + indent])
    if "\n" in gap:
        return rng.choice(["\n", " \t\n", "\n\n", "\n\n\n"]) + indent
    return gap and gap + indent

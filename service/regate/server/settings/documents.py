"""Where a configuration comes from: a file, `--set`, or a discovery bundle. Each gives a `Node`."""

import os
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from regate.bundles import BundleError
from regate.bundles.documents import false_space, parse_text
from regate.bundles.loader import read_named_file
from regate.rego.values import Value
from regate.rego.values.json_codec import DecodeError, encode_json
from regate.rego.values.yaml_codec import YamlNode, decode_yaml_documents

_VARIABLE = re.compile(r"\$\{([^{}\r\n]+)\}")
_KEY = re.compile(r"((?:\\.|[^=\[,.\\])+)((?:\[\d{1,4}\])*)([.=])", re.DOTALL)
_VALUE = re.compile(r"\{((?:\\.|[^}\\])*)\}(?:,|\Z)|(?!\{)((?:\\.|[^,\\])*)(?:,|\Z)", re.DOTALL)
_ITEM = re.compile(r"((?:\\.|[^,\\])*),", re.DOTALL)
_MAPPINGS = (dict, type(None))


class ConfigError(ValueError):
    """Each line of its message starts with the place of a fault."""


@dataclass(frozen=True, slots=True)
class Node:
    origin: str  # a file, a flag or a bundle
    line: int  # or 0
    value: Any = field(repr=False)  # a scalar, or a list or a dict of nodes
    text: str | None = field(default=None, repr=False)  # a scalar, as it was written
    unset: str | None = None  # a variable in the text that the environment lacks

    @property
    def place(self) -> str:
        return f"{self.origin}:{self.line}" if self.line else self.origin

    def plain(self) -> Any:
        if type(self.value) is dict:
            return {key: each.plain() for key, each in self.value.items()}
        return [each.plain() for each in self.value] if type(self.value) is list else self.value


def merged(base: Node, over: Node) -> Node:
    """Mappings are joined key by key. Anything else in `over` takes the place of what was there."""
    if not (type(base.value) is type(over.value) is dict):
        return over
    both = {key: merged(base.value[key], over.value[key]) for key in base.value.keys() & over.value}
    # The keys of `over` come first, since the first service is the default one.
    return replace(base, value=over.value | base.value | over.value | both)


def read_document(
    file: str | None, sets: Sequence[str] = (), set_files: Sequence[str] = ()
) -> Node:
    """The file, with the values of `--set` and `--set-file` laid over it. Raises `ConfigError`."""
    overrides = Node("--set", 0, {})
    try:
        for text in sets:
            variables = _Variables(text)
            _assign(overrides, "--set", variables.text, variables.typed)
        for text in set_files:
            _assign(overrides, "--set-file", text, _content_of)
        document = overrides if file is None else _read_file(file)
        return document if type(document.value) not in _MAPPINGS else merged(document, overrides)
    except BundleError as error:
        raise ConfigError(error.message) from None


def document_of(origin: str, value: Value) -> Node:
    if type(value) is dict:
        return Node(origin, 0, {key: document_of(origin, each) for key, each in value.items()})
    if type(value) is list:
        return Node(origin, 0, [document_of(origin, each) for each in value])
    if type(value) is not str:
        return Node(origin, 0, value, encode_json(value).decode())
    variables = _Variables(value)
    return variables.expanded(Node(origin, 0, value, variables.text))


class _Variables:
    """A variable is swapped for a mark before parsing, and for its value after.

    So it may stand wherever OPA allows one, and yet its value cannot add keys or end a string.
    """

    def __init__(self, text: str) -> None:
        self._mark = f"v{secrets.token_hex(8)}"
        self._names: list[str] = []
        self.text = _VARIABLE.sub(self._hide, text)

    def _hide(self, found: re.Match[str]) -> str:
        self._names.append(found[1])
        return f"{self._mark}{len(self._names) - 1}_"

    def expanded(self, node: Node, *, is_plain: bool = False) -> Node:
        unset = []

        def value(found: re.Match[str]) -> str:
            if (name := self._names[int(found[1])]) not in os.environ:
                unset.append(name)
            return os.environ.get(name, f"${{{name}}}")

        text, count = re.subn(rf"{self._mark}(\d+)_", value, node.text or "")
        if not count:
            return node
        typed = _typed(text) if is_plain and text != "null" else text
        return Node(node.origin, node.line, typed, text, unset[0] if unset else None)

    def typed(self, origin: str, text: str) -> Node:
        node = Node(origin, 0, _typed(text), None if text.lower() == "null" else text)
        return self.expanded(node, is_plain=True)


def _typed(text: str) -> Any:
    """As `--set` reads a value. To OPA, null is the way to write an empty section."""
    if re.fullmatch(r"0|-?[1-9]\d{0,17}", text):
        return int(text)
    return {"true": True, "false": False, "null": {}}.get(text.lower(), text)


def _content_of(origin: str, path: str) -> Node:
    text = parse_text(path, read_named_file(path)).strip()
    return Node(origin, 0, text, text)


def _assign(top: Node, flag: str, text: str, read: Callable[[str, str], Node]) -> None:
    """Helm's syntax, as in `a.b=1,c[0].d={x,y}`. A fault quotes no value, which may be a secret."""
    at, steps = 0, list[str | int]()
    while at < len(text) or steps:
        if not (key := _KEY.match(text, at)):
            raise ConfigError(f"{flag}: expected KEY=VALUE; write a comma in a value as `\\,`")
        at, name = key.end(), read(flag, _unescaped(key[1])).text if flag == "--set" else None
        steps += [name or _unescaped(key[1]), *map(int, re.findall(r"\d+", key[2]))]
        if key[3] == ".":
            continue
        if not (value := _VALUE.match(text, at)):
            raise ConfigError(f"{flag}: {'.'.join(map(str, steps))}: a list must end with `}}`")
        if value[1] is None:
            node = read(flag, _unescaped(value[2]))
        else:
            node = Node(flag, 0, [read(flag, _unescaped(x)) for x in _ITEM.findall(f"{value[1]},")])
        _put(top, steps, node)
        at, steps = value.end(), []


def _put(parent: Node, steps: Sequence[str | int], leaf: Node) -> None:
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if isinstance(step, int):
            parent.value.extend([Node(leaf.origin, 0, None, "")] * (step + 1 - len(parent.value)))
        known = parent.value[step] if isinstance(step, int) else parent.value.get(step)
        kind = list if isinstance(following, int) else dict
        if following is None:
            parent.value[step] = leaf
        elif not (known and type(known.value) is kind):
            parent.value[step] = Node(leaf.origin, 0, kind())
        parent = parent.value[step]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def _read_file(file: str) -> Node:
    variables = _Variables(parse_text(file, read_named_file(file)))
    try:
        found = list(decode_yaml_documents(variables.text, locate=True))
    except DecodeError as error:
        raise ConfigError(f"{file}:{error.line or 1}: {error.message}") from None
    if space := false_space(variables.text, found):
        raise ConfigError(f"{file}:{space[1]}: {space[0]}")
    if not found:  # as a failed copy leaves it, without the keys that turn checks on
        raise ConfigError(f"{file}: the file is empty; for no settings, write {{}}")
    if len(found) > 1:
        raise ConfigError(f"{file}:{found[1].line}: expected one YAML document, and found another")

    def convert(yaml: YamlNode, line: int, name: str) -> Node:
        if type(yaml.value) is list:
            return Node(file, line, [convert(each, each.line, name) for each in yaml.items])
        if type(yaml.value) is not dict:
            node = Node(file, line, yaml.value, yaml.text)
            return variables.expanded(node, is_plain=yaml.is_plain)
        inherited: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key_node, each in yaml.entries:
            key = convert(key_node, line, name).text or ""
            child = convert(each, key_node.line, f"{name}{key}.")
            if key == "<<":
                for parent in child.value if type(child.value) is list else [child]:
                    inherited = (parent.value if type(parent.value) is dict else {}) | inherited
            elif key in own:
                raise ConfigError(
                    f"{child.place}: {name}{key}: is already set on line {own[key].line}"
                )
            else:
                own[key] = child
        return Node(file, line, inherited | own)

    return convert(found[0], found[0].line, "")

"""Tells the findings that an earlier review made from those that are new."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from regate.admission.model.constraints import ACTIONS, Action
from regate.admission.offline.identity import Identity
from regate.admission.offline.reviewing import Finding, Reviewed
from regate.bundles.documents import parse_json
from regate.bundles.errors import BundleError
from regate.bundles.loader import read_named_file
from regate.rego.values.json_text import json_text

_HINT = "a baseline is what `regate review -o json` prints"


class _Object(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    namespace: str
    name: str


class Entry(msgspec.Struct):
    """An item of the JSON report. Other fields are passed over, as later releases may add some."""

    constraint: str
    kind: str
    action: Literal[Action, "ignored", "waived"]
    message: str
    details: Any
    failure: bool
    object: _Object
    file: str = ""

    @property
    def identity(self) -> Identity:
        obj = self.object
        subject = (obj.api_version.rpartition("/")[0], obj.kind, obj.namespace, obj.name)
        return Identity(self.kind, self.constraint, *subject, self.message, json_text(self.details))


@dataclass(frozen=True, slots=True)
class Known:
    """Holds the findings that a baseline covers."""

    ids: frozenset[int]  # by `id`, since of two equal findings only one may be known
    gone: int  # the baseline's findings that were not made again

    def __contains__(self, finding: Finding) -> bool:
        return id(finding) in self.ids

    def __str__(self) -> str:
        return f"baseline: {len(self.ids)} known, {self.gone} gone"


def read_baseline(file: str) -> list[Entry]:
    content = read_named_file(file)
    if not content.strip():
        hint = f"{_HINT}, and `>` empties a file before it is read"
        raise BundleError(file, "the baseline is empty", hint=hint)
    try:
        # PowerShell's `>` writes UTF-16.
        text = content.decode(json.detect_encoding(content))
        return msgspec.convert(parse_json(file, text.encode()), list[Entry])
    except (UnicodeError, msgspec.ValidationError) as error:
        raise BundleError(file, f"not a baseline: {error}", hint=_HINT) from None


def known_among(reviews: Sequence[Reviewed], baseline: Sequence[Entry]) -> Known:
    """Each entry covers one finding, of its own action or a milder one.

    A check that could not be made says nothing about its object, so it is never known.
    """
    unused: defaultdict[Identity, list[Entry]] = defaultdict(list)
    for entry in baseline:
        if entry.action in ACTIONS and not entry.failure:
            unused[entry.identity].append(entry)
    pending, unchecked = [], set()
    for reviewed in reviews:
        for finding in reviewed.findings:
            identity = Identity.of(reviewed, finding)
            if finding.violation.failure:
                unchecked.add(identity.check)
            elif finding.violation.action in ACTIONS:
                pending.append((finding, reviewed.resource.file, unused[identity]))
    known: set[int] = set()
    for covers in _COVERS:
        for finding, file, entries in pending:
            action = finding.violation.action
            fitting = (each for each in entries if covers(each, action, file))
            if id(finding) not in known and (found := max(fitting, key=_mildness, default=None)):
                entries.remove(found)
                known.add(id(finding))
    gone = sum(len(left) for identity, left in unused.items() if identity.check not in unchecked)
    return Known(frozenset(known), gone)


def _mildness(entry: Entry) -> int:
    return ACTIONS.index(entry.action)


# The closest first, so that of several alike it is the added one that counts as new.
_COVERS: tuple[Callable[[Entry, str, str], bool], ...] = (
    lambda entry, action, file: (entry.action, entry.file) == (action, file),
    lambda entry, action, file: entry.file == file and _mildness(entry) < ACTIONS.index(action),
    lambda entry, action, _: _mildness(entry) <= ACTIONS.index(action),
)

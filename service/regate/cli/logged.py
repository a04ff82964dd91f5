"""`regate explain --log`: finds a logged decision, and shows why it came out as it did."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from regate.admission.review.kinds import ADMISSION_PATHS
from regate.bundles import BundleError, load_sources, read_bundle
from regate.bundles.layout import TARBALL_SUFFIX
from regate.bundles.loader import STDIN
from regate.cli.loading import open_log
from regate.cli.output import show, show_message
from regate.cli.reporting import counted, show_json
from regate.rego.syntax.nodes import RegoVersion
from regate.rego.values import UNDEFINED
from regate.replay.explaining import RecordExplainer
from regate.replay.presentation import one_line, outcome_text
from regate.replay.reading import Damage, read_log
from regate.replay.replayer import path_of
from regate.store.loose import LooseFiles
from regate.store.snapshot import SnapshotBuilder, Written
from regate.telemetry.log.records import Record, RecordError

_FORMAT_VERSION = 1
_SHOWN_FIELDS = ("decision_id", "timestamp", "path", "query", "bundles", "result", "error")


def find_record(log: str, decision_id: str | None) -> Record:
    """The record with this ID or, with no ID, the log's only one. Raises `BundleError`."""
    name, count, damaged = STDIN if log == "-" else log, 0, 0
    try:
        with open_log(log) as file:
            for line, found in read_log(file):
                if isinstance(found, Damage):
                    damaged += 1
                    continue
                count, latest = count + 1, (line, found)
                if found.fields["decision_id"] == decision_id:
                    return _usable(name, *latest)
    except OSError as error:
        raise BundleError(name, error.strerror or str(error)) from None
    held = counted(count, "decision")
    held += f", and {counted(damaged, 'record')} cannot be read" if damaged else ""
    if decision_id is not None:
        raise BundleError(name, f"the ID {decision_id} is not among its {held}")
    if count != 1 or damaged:
        raise BundleError(name, f"it has {held}", hint="choose one with --id" if count else None)
    return _usable(name, *latest)


def _usable(name: str, line: int, record: Record) -> Record:
    try:
        path_of(record)
    except RecordError as error:
        raise BundleError(f"{name}:{line}", str(error)) from None
    return record


def explainer_for(
    record: Record,
    paths: Sequence[str],
    bundles: Sequence[str],
    *,
    rego_version: RegoVersion | None,
    ignore: Sequence[str],
    builtins: Sequence[Callable[..., Any]],
    gatekeeper_namespace: str,
    **options: Any,
) -> RecordExplainer:
    """If bundles decided, a folder or tarball among `paths` is read as one. Raises `RegoError`."""
    had_bundles = record.fields.get("bundles") or path_of(record) in ADMISSION_PATHS
    packed = [x for x in paths if had_bundles and (os.path.isdir(x) or x.endswith(TARBALL_SUFFIX))]
    files = [each for each in paths if each not in packed]
    read = [read_bundle(x, rego_version=rego_version, ignore=ignore) for x in (*packed, *bundles)]
    loose = LooseFiles(load_sources(files, rego_version=rego_version, ignore=ignore))
    builder = partial(SnapshotBuilder, builtins=builtins, gatekeeper_namespace=gatekeeper_namespace)
    written = loose.over(Written({}, {}), None)
    explainer = RecordExplainer(
        lambda host: builder(host=host).build(read, None, written), **options
    )
    for warning in (*loose.warnings(read), *explainer.warnings):
        show_message(f"warning: {warning}")
    return explainer


def show_explained(
    record: Record, explainer: RecordExplainer, *, as_json: bool, full: bool
) -> None:
    explained, fields = explainer.explain_logged(record), record.fields
    if as_json:
        reasons = explained.explanation.as_json() if explained.explanation else {}
        logged = {name: fields[name] for name in _SHOWN_FIELDS if name in fields}
        show_json(
            {"version": _FORMAT_VERSION, "logged": logged, "caveats": explained.caveats} | reasons
        )
        return
    path, outcome = path_of(record), fields.get("error") or fields.get("result", UNDEFINED)
    if path in ADMISSION_PATHS and type(outcome) is dict:
        outcome = outcome.get("response") or outcome.get("status") or outcome
    is_erased = outcome is UNDEFINED and record.hidden("result")
    lines = [
        one_line(f"{path or 'data'} at {fields.get('timestamp', 'an unknown time')}"),
        f"Logged: {'a masked result' if is_erased else outcome_text(outcome)}",
        *(f"Note: {one_line(each, 400)}" for each in explained.caveats),
    ]
    if explained.explanation:
        lines += ["", explained.explanation.text(full=full)]
    show("\n".join(lines))

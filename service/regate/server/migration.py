"""What would differ if Regate took the place of an OPA with these settings. It opens no port."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from regate.bundles.files import LINKED_OUT, read_files
from regate.bundles.layout import is_ignored
from regate.fronts.errors import StartError
from regate.fronts.gateway.protobufs import Descriptors
from regate.rego.analysis.omissions import WITHHELD_WARNING
from regate.rego.errors import RegoError
from regate.server.discovery import discovery_reloader
from regate.server.loading import make_builder
from regate.server.observers import check_destinations
from regate.server.security import security_of, wider_than_opa, without_effect
from regate.server.settings.groups import Settings
from regate.server.sources import given_sources, source_of
from regate.store.reloader import Reloader
from regate.store.snapshot import Snapshot
from regate.store.sources import Source

_DOWNLOAD_SECONDS = 10
_BUILTINS = {
    "http.send": "it speaks only HTTP/1, and reads at most 16 MiB of an answer",
    "yaml.unmarshal": "it accepts a few texts that OPA refuses",
    "yaml.is_valid": "it accepts a few texts that OPA refuses",
    "units.parse_bytes": "it is exact where OPA rounds",
    "json.match_schema": "a `$ref` to a file or a URL fails the decision",
    "json.verify_schema": "a `$ref` to a file or a URL fails the decision",
}


@dataclass(slots=True)
class Differences:
    allowing: list[str] = field(default_factory=list)  # each could allow what OPA denies
    failing: list[str] = field(default_factory=list)  # each stops the server or a bundle
    unchecked: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def differences_from_opa(settings: Settings, *, downloads: bool) -> Differences:
    found = Differences()
    settings = replace(
        settings,
        bundle_cache=False,
        bundle_timeout=_DOWNLOAD_SECONDS,
        bundle_wait=0,
        quiet_period=0,
        wait_for_bundles=True,
    )
    try:
        security_of(settings)
        check_destinations(settings)
        settings = _discovered(settings, found, downloads)
        if settings.gateway_proto_descriptor:
            Descriptors(settings.gateway_proto_descriptor)
        _check_policy(_loaded(settings, found, downloads), found)
        found.allowing += _ignored_folders(settings)
    except (RegoError, StartError) as error:
        found.failing.append(str(error))
    found.allowing += _allowing(settings)
    found.others += [*settings.warnings, *without_effect(settings), *settings.config.warnings]
    found.others += _others(settings)
    return found


def _discovered(settings: Settings, found: Differences, downloads: bool) -> Settings:
    if not (discovery := settings.config.discovery):
        return settings
    latest = [settings]
    reloader = discovery_reloader(settings, discovery, make_builder(settings), latest.append, list)
    if _is_reachable(reloader.sources[0], found, downloads):
        reloader.load()
    return latest[-1]


def _loaded(settings: Settings, found: Differences, downloads: bool) -> Snapshot:
    sources = [*given_sources(settings), *(source_of(settings, b) for b in settings.config.bundles)]
    reachable = [each for each in sources if _is_reachable(each, found, downloads)]
    reloader = Reloader(reachable, make_builder(settings))
    reloader.load()
    return reloader.store.snapshot


def _is_reachable(source: Source, found: Differences, downloads: bool) -> bool:
    if source.is_independent and not downloads:
        found.unchecked.append(f"the bundle {source.name} was not downloaded")
        return False
    try:
        source.open()
    except RegoError as error:
        # One that came and was refused would be refused by the server too.
        has_come = "download failed" not in error.message
        (found.failing if has_come else found.unchecked).append(error.one_line())
        return False
    return True


def _check_policy(snapshot: Snapshot, found: Differences) -> None:
    of_bundles = (warning for bundle in snapshot.bundles for warning in bundle.warnings)
    found.allowing += [
        each.one_line()
        for each in (*of_bundles, *snapshot.policy.warnings(traps=False))
        if each.code == WITHHELD_WARNING or LINKED_OUT in each.message
    ]
    usages = reversed(snapshot.policy.analysis.usage.values())
    called = {name: place for usage in usages for name, place in usage.builtins.items()}
    found.others += [
        f"{called[name]}: {name}: {how}" for name, how in _BUILTINS.items() if name in called
    ]


def _ignored_folders(settings: Settings) -> Iterator[str]:
    """OPA leaves out only a folder that has an entry of its own, and `opa build` writes none."""
    for tarball in filter(os.path.isfile, settings.bundles if settings.ignored else ()):
        for path in read_files(tarball).contents:
            name = posixpath.basename(path)
            if is_ignored(path, settings.ignored) and not is_ignored(name, settings.ignored):
                yield f"{tarball}: --ignore leaves out the folder of {path}, which OPA may load"


def _allowing(settings: Settings) -> Iterator[str]:
    yield from wider_than_opa(settings)
    if settings.grpc and settings.gateway_dry_run:
        yield "a dry run also lets through a request that fails or is malformed"


def _others(settings: Settings) -> Iterator[str]:
    if settings.grpc:
        yield "a gateway's request with an ambiguous URL, such as /a/../b, is refused"
        yield "a gateway's request that fails is denied, whatever Envoy's failure_mode_allow says"
        yield "Envoy must ask in version 3 of its API"
    if settings.is_logging_decisions:
        if settings.decision_log_default_masks:
            yield "the decision log masks authorization headers, cookies and the data of Secrets"
        megabytes = settings.decision_log_buffer_size / 2**20
        yield f"the decision log drops records once {megabytes:g} MiB wait to be delivered"
    if settings.load and settings.watch:
        yield "when a watched file changes, what clients wrote under other keys of `data` stays"
    if settings.workers == 1:
        yield "one core serves: set REGATE_WORKERS to use more"
    yield f"an input may be nested {settings.max_depth} levels deep at most"
    yield "?explain may list definitions in another order, and lacks some events of `full`"
    yield "/metrics has none of Go's metrics"

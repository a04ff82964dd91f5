"""Bundles from HTTP servers and OCI registries, and those that the configuration file names."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from regate.fronts.errors import StartError
from regate.rego.errors import RegoError
from regate.server.feature import Feature, Leader, Loading
from regate.server.features.frozen import Frozen
from regate.server.features.signatures import Signatures, VerifiedSource
from regate.server.options import switch, value
from regate.server.parsers import parse_pause, parse_time_limit

if TYPE_CHECKING:
    from regate.bundles import BundleFiles
    from regate.server.config_opa import NamedBundle
    from regate.store.live import LivePolicy
    from regate.store.remote import RemoteSource
    from regate.store.sources import BundleSource

DOWNLOAD_ERROR = "bundle_download_error"
_REPORT_SECONDS = 0.1


@dataclass(kw_only=True)
class RemoteBundles(Feature):
    bundle_poll: float = value(
        "60s", parse_time_limit, "DURATION", "The least pause between polls. The most is twice it."
    )
    bundle_long_poll: float = value(
        "0s", parse_pause, "DURATION", "How long a server may hold a poll until it has news."
    )
    bundle_timeout: float = value(
        "60s", parse_time_limit, "DURATION", "The longest that a download may take."
    )
    bundle_wait: float = value(
        "0s", parse_pause, "DURATION", "How long to retry at the start, if nothing is cached."
    )
    bundle_cache: bool = switch(True, "Keep the last good download of each bundle on disk.")
    bundle_cache_dir: str | None = value(
        None, str, "FOLDER", "Where to keep them, instead of ~/.cache/regate/bundles."
    )
    bundle_token: str | None = value(None, str, "TOKEN", "A bearer token for BUNDLE URLs.")
    bundle_token_file: str | None = value(None, str, "FILE", "A file that holds the token.")
    bundle_username: str | None = value(
        None, str, "NAME", "Send the token as this user's password."
    )
    bundle_ca_cert: str | None = value(
        None, str, "FILE", "The authority of their server, instead of the public ones."
    )
    bundle_client_cert: str | None = value(None, str, "FILE", "A client certificate to show it.")
    bundle_client_key: str | None = value(None, str, "FILE", "That certificate's private key.")
    bundle_plain_http: bool = switch(False, "Reach an oci:// registry without TLS.")

    sources: list[RemoteSource] = field(init=False, default_factory=list)

    def prepare(self, loading: Loading) -> None:
        for scheme in ("http", "https", "oci"):
            loading.schemes[scheme] = partial(self._from_argument, loading)
        loading.sources += [self._source(loading, each) for each in loading.settings.config.bundles]

    async def lead(self, leader: Leader) -> None:
        if self.sources:
            leader.run_in_background(self._report(leader.live))

    def _from_argument(self, loading: Loading, url: str) -> BundleSource:
        from regate.net.services import Service
        from regate.server.config_opa import NamedBundle, Signing

        self._check_one_origin([*loading.settings.bundles, url])
        service = Service(
            token=self.bundle_token,
            token_file=self.bundle_token_file,
            username=self.bundle_username,
            ca_cert=self.bundle_ca_cert,
            client_cert=self.bundle_client_cert,
            client_key=self.bundle_client_key,
            plain_http=self.bundle_plain_http or None,
        )
        return self._source(loading, NamedBundle(location=url, service=service, signing=Signing()))

    def _check_one_origin(self, bundles: list[str]) -> None:
        from regate.bundles.layout import is_url
        from regate.net.services import ServiceError, origin_of, public_url

        origins = set()
        for url in filter(is_url, bundles):
            try:
                origins.add(origin_of(url))
            except ServiceError as error:
                raise StartError(f"{public_url(url)}: {error}") from None
        if len(origins) > 1 and (self.bundle_token or self.bundle_token_file):
            raise StartError("one token would go to several servers: use `services` in --config")

    def _source(self, loading: Loading, bundle: NamedBundle) -> BundleSource:
        from regate.bundles.remote.cache import BundleCache, default_cache_folder
        from regate.bundles.remote.download import Remote
        from regate.store.remote import Polling, RemoteSource
        from regate.store.sources import LocalSource

        settings = loading.settings
        verification = settings.feature(Signatures).verification(settings, bundle.signing)
        if bundle.service is None:
            local = LocalSource(bundle.location, settings.max_bundle_size, settings.ignored)
            return VerifiedSource(local, verification)
        remote = Remote(
            url=bundle.location,
            service=bundle.service,
            verification=verification,
            max_bytes=settings.max_bundle_size,
            max_file_bytes=bundle.max_file_bytes,
            seconds=self.bundle_timeout,
            ignore=settings.ignored,
        )
        least, most = bundle.delays or (self.bundle_poll, 2 * self.bundle_poll)
        long_seconds = bundle.long_poll or self.bundle_long_poll
        folder = self.bundle_cache_dir or default_cache_folder()
        source = RemoteSource(
            remote,
            Polling(min_seconds=least, max_seconds=most, long_seconds=long_seconds),
            BundleCache(folder, remote) if self.bundle_cache and bundle.persist else None,
        )
        follows = settings.reload and not settings.feature(Frozen).is_on
        compiles = partial(_compiles, loading) if follows else None
        source.open(patience=self.bundle_wait, compiles=compiles)
        loading.cleanup.callback(source.close)
        loading.gates.append(source)
        self.sources.append(source)
        if follows:
            source.follow()
        return source

    async def _report(self, live: LivePolicy) -> None:
        """Keep failing downloads in the status, unless a failed load is there already."""
        answered = None
        while True:
            problems = "\n".join(filter(None, (source.problem for source in self.sources)))
            failure = live.status.failure
            is_ours = failure is not None and failure.code == DOWNLOAD_ERROR
            if problems:
                error = RegoError(DOWNLOAD_ERROR, problems)
                if failure is None or (is_ours and failure.message != str(error)):
                    live.report_failure(error)
            elif is_ours and failure is not answered:
                # Only the reloader may clear a failure, which it does after its next load.
                answered = failure
                self.sources[0].offer_again()
            await asyncio.sleep(_REPORT_SECONDS)


def _compiles(loading: Loading, files: BundleFiles) -> bool:
    try:
        loading.builder.build([files], None)
    except RegoError:
        return False
    return True

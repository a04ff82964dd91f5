"""The source of each bundle that the settings name, with the signature that it must have."""

from dataclasses import replace
from pathlib import Path

from regate.bundles.keys import Key, read_key
from regate.bundles.layout import is_url
from regate.bundles.loader import local_path, split_place
from regate.bundles.signatures import Verification
from regate.cache import Cache, open_cache
from regate.fronts.errors import StartError
from regate.net.services import Service, ServiceError, origin_of, public_url
from regate.server.settings.fields import refuse_empty_variables
from regate.server.settings.groups import Settings
from regate.server.settings.opa.bundles import NamedBundle, Signing
from regate.store.sources import LocalSource, LooseSource, Source


def given_sources(settings: Settings) -> list[Source]:
    """Those of the command line. Raises `StartError` or `BundleError`."""
    verification_of(settings, NamedBundle(location="", service=None))  # a bad key is always refused
    sources = [argument_source(settings, each) for each in settings.bundles]
    if settings.load:
        loose = LooseSource(
            paths=settings.load,
            rego_version=settings.rego_version,
            quiet_seconds=settings.quiet_period,
            ignore=settings.ignored,
            is_watched=settings.watch,
            cache=compile_cache(settings),
        )
        sources.append(loose)
    return sources


def compile_cache(settings: Settings) -> Cache | None:
    """None where a digest or a key is to vouch for all policy. Discovery can bring a key."""
    config = settings.config
    has_keys = settings.verification_key is not None or config.keys or config.discovery
    if not settings.compile_cache or settings.is_frozen or has_keys:
        return None
    bundles = [*settings.bundles, *settings.shadow, *(each.location for each in config.bundles)]
    places = [*map(local_path, bundles), *(split_place(path)[1] for path in settings.load)]
    return (cache := open_cache()) and cache.apart_from(places)


def argument_source(settings: Settings, bundle: str) -> Source:
    """For a path or a URL on the command line."""
    service = None
    if is_url(bundle):
        _check_one_origin(settings, [*settings.bundles, bundle])
        service = Service(
            token=settings.bundle_token,
            token_file=settings.bundle_token_file,
            username=settings.bundle_username,
            ca_cert=settings.bundle_ca_cert,
            client_cert=settings.bundle_client_cert,
            client_key=settings.bundle_client_key,
            plain_http=settings.bundle_plain_http or None,
        )
    return source_of(settings, NamedBundle(location=bundle, service=service))


def _check_one_origin(settings: Settings, bundles: list[str]) -> None:
    origins = set()
    for url in filter(is_url, bundles):
        try:
            origins.add(origin_of(url))
        except ServiceError as error:
            raise StartError(f"{public_url(url)}: {error}") from None
    if len(origins) > 1 and (settings.bundle_token or settings.bundle_token_file):
        raise StartError("one token would go to several servers: use `services` in --config")


def source_of(settings: Settings, bundle: NamedBundle) -> Source:
    verification = verification_of(settings, bundle)
    # To OPA, `--ignore` is only for the paths on its command line.
    ignore = () if settings.opa_conventions and bundle.name else settings.ignored
    if bundle.service is None:
        return LocalSource(
            name=bundle.name,
            path=bundle.location,
            is_watched=settings.watch,
            quiet_seconds=settings.quiet_period,
            max_bytes=settings.max_bundle_size,
            ignore=ignore,
            verification=verification,
        )
    # The HTTP client is slow to import.
    from regate.bundles.remote.cache import BundleCache, default_cache_folder
    from regate.bundles.remote.download import Remote
    from regate.store.remote import Polling, RemoteSource

    remote = Remote(
        url=bundle.location,
        service=bundle.service,
        verification=verification,
        max_bytes=settings.max_bundle_size,
        max_file_bytes=bundle.max_file_bytes,
        seconds=settings.bundle_timeout,
        ignore=ignore,
        alias=bundle.name if settings.opa_conventions else None,
    )
    least, most = bundle.delays or (settings.bundle_poll, 2 * settings.bundle_poll)
    polling = Polling(
        min_seconds=least,
        max_seconds=most,
        long_seconds=bundle.long_poll or settings.bundle_long_poll,
        first_seconds=settings.bundle_wait,
    )
    folder = settings.bundle_cache_dir or default_cache_folder()
    persists = not settings.opa_conventions if bundle.persist is None else bundle.persist
    cache = None
    if settings.bundle_cache and persists:
        left_by_opa = Path(folder, "bundles", bundle.name, "bundle.tar.gz") if bundle.name else None
        cache = BundleCache(folder, remote, left_by_opa if settings.opa_conventions else None)
    return RemoteSource(remote, polling, cache, bundle.name)


def verification_of(settings: Settings, bundle: NamedBundle) -> Verification:
    """A bundle's own `signing` outranks the general settings."""
    signing, keys = bundle.signing or Signing(), dict(settings.config.keys)
    if settings.opa_conventions:
        # The flags are only for the command line's bundles, and `keys` only for the others.
        if bundle.name:
            general = Verification(keys=keys, allow_unsigned=bundle.signing is None)
        else:
            general = _from_flags(settings, {})
    else:
        general = _from_flags(settings, keys)
    return replace(
        general,
        key_id=signing.key_id or general.key_id,
        scope=signing.scope or general.scope,
        exclude=signing.exclude or general.exclude,
        skip=signing.is_exempt or general.skip,
    )


def _from_flags(settings: Settings, keys: dict[str, Key]) -> Verification:
    key_id = ""
    if settings.verification_key is not None:
        key_id = settings.verification_key_id
        try:
            keys[key_id] = read_key(settings.verification_key, settings.signing_alg)
            keys[key_id].for_verifying()
        except ValueError as error:
            raise StartError(f"--verification-key: {error}") from None
    refuse_empty_variables(verification_key=settings.verification_key, scope=settings.scope)
    if keys and settings.skip_verify:
        raise StartError("--skip-verify contradicts the verification key that is configured")
    if settings.scope and not keys:
        raise StartError("--scope needs a key to verify with")
    return Verification(
        keys=keys,
        key_id=key_id,
        scope=settings.scope or "",
        exclude=[glob for each in settings.exclude_files_verify for glob in each.split(",")],
        skip=settings.skip_verify,
    )

"""The settings that every server has. A feature declares its own, in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from regate.fronts.addresses import Address, parse_address
from regate.net.services import Service
from regate.rego.syntax.nodes import RegoVersion
from regate.server.config import Config
from regate.server.feature import Feature
from regate.server.options import choice, repeated, switch, value
from regate.server.parsers import (
    parse_count,
    parse_patterns,
    parse_pause,
    parse_size,
    parse_time_limit,
)

Wanted = TypeVar("Wanted", bound=Feature)


@dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    """What `regate serve` and `regate webhook` have in common."""

    http: Address = value(
        "127.0.0.1:8181", parse_address, "ADDRESS", "Where to serve HTTP: HOST:PORT or unix:PATH."
    )
    tls_cert: str | None = value(None, str, "FILE", "Serve TLS, with this PEM certificate chain.")
    tls_key: str | None = value(None, str, "FILE", "The certificate's private key.")
    tls_ca_cert: str | None = value(
        None, str, "FILE", "Require of each client a certificate from this authority."
    )
    token_file: str | None = value(
        None, str, "FILE", "Require of each client one of the bearer tokens in this file."
    )
    client_timeout: float = value(
        "30s",
        parse_time_limit,
        "DURATION",
        "How long an HTTP client gets to send a request, or to take an answer.",
    )
    max_request_size: int = value("16MiB", parse_size, "SIZE", "The largest request.")
    max_depth: int = value("256", parse_count, "N", "The deepest nesting of an input.")
    shutdown_delay: float = value(
        "0s",
        parse_pause,
        "DURATION",
        "How long to go on serving after SIGTERM, with health checks failing.",
    )
    shutdown_grace: float = value(
        "10s", parse_pause, "DURATION", "How long calls in flight then get to finish."
    )
    log_level: str = choice(
        "info", ["debug", "info", "warning", "error"], "The least that is logged."
    )
    log_format: str = choice(
        "auto", ["auto", "json", "text"], "With auto, text on a terminal and JSON elsewhere."
    )


@dataclass(frozen=True, kw_only=True)
class Settings(ProcessSettings):
    bundles: tuple[str, ...]
    features: Sequence[Feature] = ()
    config: Config = field(default_factory=Config)
    log_service: Service | None = None  # how the file says to reach the collector of decisions

    grpc: Address = value(
        "127.0.0.1:9191", parse_address, "ADDRESS", "Where to serve gRPC: HOST:PORT or unix:PATH."
    )

    # Policy
    engine: str = choice("native", ["native", "regopy"], "What evaluates Rego.")
    v0_compatible: bool = switch(False, "Read Rego as v0, unless a manifest says otherwise.")
    v1_compatible: bool = switch(False, "Read Rego as v1, unless a manifest says otherwise.")
    reload: bool = switch(True, "Follow changes to the bundles.")
    quiet_period: float = value(
        "250ms",
        parse_pause,
        "DURATION",
        "How long bundles must stay unchanged before they are loaded.",
    )
    builtins: tuple[str, ...] = repeated("MODULE", "A Python module of custom built-ins to import.")
    allow_host: tuple[str, ...] = repeated(
        "HOST", "A host that policies may reach. With none given, they may reach any."
    )
    allow_env: tuple[str, ...] = repeated("NAME", "An environment variable that policies may read.")
    ignore: tuple[str, ...] = repeated(
        "GLOBS", "Leave out a bundle's files and folders with these names.", parse_patterns
    )
    gatekeeper_namespace: str = value(
        "gatekeeper-system", str, "NAME", "The namespace of the one Gatekeeper Config that counts."
    )

    # Limits
    max_batch: int = value("10000", parse_count, "N", "The most requests in a batch.")
    max_items: int = value(
        "10000000", parse_count, "N", "The most items in a collection that a decision builds."
    )
    max_bundle_size: int = value("1GiB", parse_size, "SIZE", "The largest bundle, unpacked.")
    decision_timeout: float = value(
        "5s", parse_time_limit, "DURATION", "The longest that a decision may take."
    )
    compute_threads: int = value("4", parse_count, "N", "How many slow decisions run at once.")
    wait_threads: int = value(
        "32", parse_count, "N", "How many decisions may wait at once, as in http.send."
    )

    @property
    def rego_version(self) -> RegoVersion | None:
        # With both flags v0 wins, as in OPA.
        return 0 if self.v0_compatible else 1 if self.v1_compatible else None

    @property
    def ignored(self) -> list[str]:
        return [pattern for each in self.ignore for pattern in each.split(",") if pattern]

    def feature(self, kind: type[Wanted]) -> Wanted:
        """For a feature that depends on another's settings."""
        return next(each for each in self.features if isinstance(each, kind))


@dataclass(frozen=True, kw_only=True)
class WebhookSettings(ProcessSettings):
    upstream: Address = value(
        None, parse_address, "ADDRESS", "The gRPC port of the service: HOST:PORT or unix:PATH."
    )
    upstream_tls: bool = switch(False, "Reach it over TLS. The next three imply this.")
    upstream_ca_cert: str | None = value(
        None, str, "FILE", "The authority of its certificate, instead of the public ones."
    )
    upstream_cert: str | None = value(None, str, "FILE", "A client certificate to show it.")
    upstream_key: str | None = value(None, str, "FILE", "That certificate's private key.")
    upstream_token_file: str | None = value(None, str, "FILE", "A bearer token to send it.")
    fail_open: bool = switch(False, "Admit while it is unreachable, with an audit annotation.")

"""Every setting of `regate serve` and `regate webhook`, in groups.

A group's docstring is its heading in `docs/settings.md`, which is generated from this file.
"""

from dataclasses import dataclass, field
from uuid import uuid4

from regate.fronts.addresses import Address, parse_address
from regate.fronts.gateway.ambiguities import AMBIGUITIES
from regate.net.services import Service
from regate.rego.syntax.nodes import RegoVersion
from regate.server.settings.config import Config
from regate.server.settings.fields import choice, repeated, switch, value
from regate.server.settings.parsers import (
    one_of,
    parse_count,
    parse_digest,
    parse_endpoint,
    parse_label,
    parse_patterns,
    parse_pause,
    parse_ratio,
    parse_size,
    parse_time_limit,
    parse_workers,
)


@dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    """The process, its HTTP port and its log"""

    http: Address = value(
        "127.0.0.1:8181", parse_address, "ADDRESS", "Where to serve HTTP: HOST:PORT or unix:PATH."
    )
    tls_cert: str | None = value(None, str, "FILE", "Serve TLS, with this PEM certificate chain.")
    tls_key: str | None = value(None, str, "FILE", "The certificate's private key.")
    tls_ca_cert: str | None = value(
        None, str, "FILE", "Require a client certificate from this authority."
    )
    token_file: str | None = value(
        None, str, "FILE", "Require a bearer token from this file, which has one on each line."
    )
    client_timeout: float = value(
        "30s",
        parse_time_limit,
        "DURATION",
        "How long an HTTP client gets to send a request, or to take an answer.",
    )
    max_request_size: int = value(
        "16MiB", parse_size, "SIZE", "The largest request, or batch of answers."
    )
    max_depth: int = value("256", parse_count, "N", "The deepest nesting of an input.")
    shutdown_delay: float = value(
        "0s",
        parse_pause,
        "DURATION",
        "How long to go on serving after SIGTERM, with health checks failing.",
    )
    shutdown_grace: float = value(
        "10s", parse_pause, "DURATION", "How long calls in flight get to finish at shutdown."
    )
    log_level: str = choice(
        "info", ["debug", "info", "warning", "error"], "The lowest level that is logged."
    )
    log_format: str = choice(
        "auto", ["auto", "json", "text"], "With auto, text on a terminal and JSON elsewhere."
    )


@dataclass(frozen=True, kw_only=True)
class ServingSettings:
    """Serving"""

    grpc: Address = value(
        "127.0.0.1:9191", parse_address, "ADDRESS", "Where to serve gRPC: HOST:PORT or unix:PATH."
    )
    workers: int = value(
        "1", parse_workers, "N", "How many processes serve. Each can use one core."
    )

    allow_writes: bool = switch(
        False, "Let REST clients change data and policies outside the roots of the bundles."
    )
    default_decision: str = value("system/main", str, "PATH", "The decision that POST / asks for.")
    allow_explain: bool = switch(
        False, "Honour the explain flag of Decide, which reveals policy and data to its caller."
    )


@dataclass(frozen=True, kw_only=True)
class PolicySettings:
    """Loading policy"""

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
    frozen: bool = switch(False, "Load once, then accept no change to policy or data.")
    frozen_digest: tuple[str, ...] = repeated(
        "DIGEST", "Start only with bundles of these digests. Implies --frozen.", parse_digest
    )


@dataclass(frozen=True, kw_only=True)
class LimitSettings:
    """Limits"""

    max_batch: int = value("10000", parse_count, "N", "The most requests in a batch.")
    max_items: int = value(
        "10000000", parse_count, "N", "The most items in a collection that a decision builds."
    )
    max_bundle_size: int = value("1GiB", parse_size, "SIZE", "The largest bundle, unpacked.")
    decision_timeout: float = value(
        "5s", parse_time_limit, "DURATION", "The longest that a decision may take."
    )
    compute_threads: int = value("4", parse_count, "N", "How many slow decisions compute at once.")
    wait_threads: int = value(
        "32",
        parse_count,
        "N",
        "How many otherwise quick decisions may wait at once, as in http.send.",
    )


@dataclass(frozen=True, kw_only=True)
class DownloadSettings:
    """Downloading bundles"""

    bundle_poll: float = value(
        "60s",
        parse_time_limit,
        "DURATION",
        "Pause between polls for this long, or up to twice as long.",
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
        None, str, "FOLDER", "The cache's folder, instead of ~/.cache/regate/bundles."
    )
    bundle_token: str | None = value(None, str, "TOKEN", "A bearer token for BUNDLE URLs.")
    bundle_token_file: str | None = value(None, str, "FILE", "A file that holds the token.")
    bundle_username: str | None = value(
        None, str, "NAME", "Send the token as this user's password."
    )
    bundle_ca_cert: str | None = value(
        None, str, "FILE", "The bundle server's authority, instead of the public ones."
    )
    bundle_client_cert: str | None = value(None, str, "FILE", "A client certificate for downloads.")
    bundle_client_key: str | None = value(None, str, "FILE", "That certificate's private key.")
    bundle_plain_http: bool = switch(False, "Reach an oci:// registry without TLS.")


@dataclass(frozen=True, kw_only=True)
class SignatureSettings:
    """Bundle signatures"""

    verification_key: str | None = value(
        None, str, "KEY", "Load only bundles signed by this key: a PEM file, or an HMAC secret."
    )
    verification_key_id: str = value("default", str, "NAME", "The verification key's name.")
    signing_alg: str = value(
        "RS256",
        str,
        "NAME",
        "The key's algorithm: RS256, PS256, ES256, HS256, their 384 and 512 forms, or EdDSA.",
    )
    scope: str | None = value(None, str, "TEXT", "The scope that bundles must be signed for.")
    exclude_files_verify: tuple[str, ...] = repeated(
        "GLOB", "Files that need not be signed.", parse_patterns
    )
    skip_verify: bool = switch(False, "Load a signed bundle without checking its signature.")


@dataclass(frozen=True, kw_only=True)
class GatewaySettings:
    """API gateways"""

    gateway_path: str = value(
        "envoy/authz/allow", str, "PATH", "The decision that Envoy, nginx and Traefik ask for."
    )
    gateway_dry_run: bool = switch(False, "Decide and log, but let every gateway request through.")
    gateway_parse_body: bool = switch(True, "Give a gateway policy input.parsed_body.")
    gateway_allow_ambiguous: tuple[str, ...] = repeated(
        "KIND",
        f"Judge such URLs instead of refusing them: {', '.join(AMBIGUITIES)}, or all.",
        one_of([*AMBIGUITIES, "all"]),
    )


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    """Kubernetes"""

    kubeconfig: str | None = value(
        None,
        str,
        "FILE",
        "Read the inventory and namespaces from this cluster. In a pod, write in-cluster.",
    )
    gatekeeper_namespace: str = value(
        "gatekeeper-system", str, "NAME", "The namespace of the one Gatekeeper Config that counts."
    )


@dataclass(frozen=True, kw_only=True)
class DecisionLogSettings:
    """The decision log"""

    decision_log: str | None = value(
        None, str, "FILE", "Append a JSON line for each decision. With -, to standard output."
    )
    decision_log_url: str | None = value(
        None, str, "URL", "Upload decisions to this endpoint of OPA's decision log API."
    )
    decision_log_token_file: str | None = value(
        None, str, "FILE", "A bearer token for the uploads."
    )
    decision_log_ca_cert: str | None = value(
        None, str, "FILE", "The authority that signed the collector's certificate."
    )
    decision_log_upload_size: int = value(
        "32KiB", parse_size, "SIZE", "The largest upload, after compression."
    )
    decision_log_min_delay: float = value(
        "1s", parse_pause, "DURATION", "The shortest pause between rounds of uploads."
    )
    decision_log_max_delay: float = value(
        "5s", parse_pause, "DURATION", "The longest pause between rounds of uploads."
    )
    decision_log_buffer_size: int = value(
        "64MiB", parse_size, "SIZE", "How much may wait in a buffer before records are dropped."
    )
    decision_log_max_rate: int | None = value(
        None, parse_count, "N", "Log at most this many decisions a second, and drop the rest."
    )
    decision_log_mask: str = value(
        "system/log/mask", str, "PATH", "The rule that says what to remove from a record."
    )
    decision_log_drop: str = value(
        "system/log/drop", str, "PATH", "The rule that says which decisions to leave out."
    )
    decision_log_default_masks: bool = switch(
        True, "Mask authorization headers, cookies and the data of Secrets."
    )
    decision_log_builtins: bool = switch(
        False, "Record the results of non-deterministic built-ins, for regate replay."
    )
    decision_log_label: tuple[tuple[str, str], ...] = repeated(
        "NAME=VALUE", "A label for every record.", parse_label
    )


@dataclass(frozen=True, kw_only=True)
class TraceSettings:
    """Traces"""

    trace_url: str | None = value(
        None, parse_endpoint, "URL", "Send a span for each decision to this OTLP/HTTP receiver."
    )
    trace_ratio: float = value(
        "1", parse_ratio, "RATIO", "The share of decisions to trace, unless a traceparent decides."
    )
    trace_service_name: str = value("regate", str, "NAME", "The service name in spans.")


@dataclass(frozen=True, kw_only=True)
class ShadowSettings:
    """Shadow mode"""

    shadow: tuple[str, ...] = repeated(
        "BUNDLE", "Try this candidate on real traffic, and report where it would differ."
    )
    shadow_queue: int = value(
        "2000", parse_count, "N", "How many decisions may wait for the candidate."
    )


@dataclass(frozen=True, kw_only=True)
class Settings(
    ShadowSettings,
    TraceSettings,
    DecisionLogSettings,
    ClusterSettings,
    GatewaySettings,
    SignatureSettings,
    DownloadSettings,
    LimitSettings,
    PolicySettings,
    ServingSettings,
    ProcessSettings,
):
    bundles: tuple[str, ...]
    config: Config = field(default_factory=Config)
    # Made with the settings, so that every worker of one server has the same.
    server_id: str = field(default_factory=lambda: str(uuid4()))

    @property
    def rego_version(self) -> RegoVersion | None:
        # With both flags v0 wins, as in OPA.
        return 0 if self.v0_compatible else 1 if self.v1_compatible else None

    @property
    def ignored(self) -> list[str]:
        return [pattern for each in self.ignore for pattern in each.split(",") if pattern]

    @property
    def is_frozen(self) -> bool:
        return self.frozen or bool(self.frozen_digest)

    @property
    def follows_changes(self) -> bool:
        return self.reload and not self.is_frozen

    @property
    def log_service(self) -> Service | None:
        """The file's credentials are not for another collector that a flag names."""
        is_files_collector = self.decision_log_url == self.config.values.get("decision_log_url")
        return self.config.log_service if is_files_collector else None


@dataclass(frozen=True, kw_only=True)
class WebhookSettings(ProcessSettings):
    """Only for `regate webhook`"""

    upstream: Address = value(
        None, parse_address, "ADDRESS", "The server's gRPC port: HOST:PORT or unix:PATH."
    )
    upstream_tls: bool = switch(
        False, "Reach the server over TLS. An authority or certificate implies this."
    )
    upstream_ca_cert: str | None = value(
        None, str, "FILE", "The server's authority, instead of the public ones."
    )
    upstream_cert: str | None = value(None, str, "FILE", "A client certificate for the server.")
    upstream_key: str | None = value(None, str, "FILE", "That certificate's private key.")
    upstream_token_file: str | None = value(None, str, "FILE", "A bearer token for the server.")
    fail_open: bool = switch(False, "Admit requests while the server is unreachable.")

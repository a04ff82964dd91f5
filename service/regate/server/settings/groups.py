"""Every setting of `regate serve` and `regate webhook`, in groups.

A group's docstring is its heading in `docs/settings.md`, which is generated from this file.
"""

from dataclasses import dataclass, field, replace
from importlib.metadata import version
from uuid import uuid4

from regate.decisions.limits import Limits
from regate.fronts.addresses import Address, as_opa_listens, parse_address
from regate.fronts.gateway.ambiguities import AMBIGUITIES
from regate.net import OPA_VERSION
from regate.net.services import Service
from regate.rego.syntax.nodes import RegoVersion
from regate.server.settings.config import Config
from regate.server.settings.fields import choice, repeated, settings_of, switch, value
from regate.server.settings.parsers import (
    one_of,
    parse_address_or_off,
    parse_cipher,
    parse_count,
    parse_decision_path,
    parse_digest,
    parse_endpoint,
    parse_file_mode,
    parse_gzip_level,
    parse_host_name,
    parse_http_url,
    parse_https_url,
    parse_label,
    parse_limit,
    parse_namespace_glob,
    parse_number,
    parse_object_name,
    parse_patterns,
    parse_pause,
    parse_ratio,
    parse_size,
    parse_time_limit,
    parse_webhook_timeout,
    parse_workers,
)


@dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    """The process, its HTTP port and its log"""

    http: Address = value(
        "127.0.0.1:8181", parse_address, "ADDRESS", "Where to serve HTTP: HOST:PORT or unix:PATH."
    )
    unix_socket_mode: int | None = value(
        None, parse_file_mode, "MODE", "The permissions of a Unix socket for HTTP, such as 660."
    )
    tls_cert: str | None = value(None, str, "FILE", "Serve TLS, with this PEM certificate chain.")
    tls_key: str | None = value(None, str, "FILE", "The certificate's private key.")
    tls_ca_cert: str | None = value(
        None, str, "FILE", "Require a client certificate from this authority."
    )
    tls_min_version: str = choice("1.2", ["1.2", "1.3"], "The oldest TLS that a client may use.")
    tls_cipher: tuple[str, ...] = repeated(
        "NAME", "Accept only these cipher suites for TLS 1.2, by their IANA names.", parse_cipher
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
        "auto",
        ["auto", "json", "json-pretty", "text"],
        "With auto, text on a terminal and JSON elsewhere.",
    )
    log_timestamp_format: str | None = value(
        None, str, "LAYOUT", "How the log writes a time, as one of Go's layouts."
    )
    log_requests: bool = switch(False, "Log each HTTP request and its answer, at the level info.")


@dataclass(frozen=True, kw_only=True)
class ServingSettings:
    """Serving"""

    grpc: Address | None = value(
        "127.0.0.1:9191",
        parse_address_or_off,
        "ADDRESS",
        "Where to serve gRPC: HOST:PORT, unix:PATH or off.",
    )
    grpc_reflection: bool = switch(True, "Let gRPC clients list the services and their messages.")
    also_http: tuple[Address, ...] = repeated(
        "ADDRESS", "Serve HTTP here too. With http:// before it, without TLS.", parse_address
    )
    diagnostic_http: tuple[Address, ...] = repeated(
        "ADDRESS", "Serve only /health and /metrics here.", parse_address
    )
    admission_http: tuple[Address, ...] = repeated(
        "ADDRESS", "Serve only the Kubernetes webhooks and /health here.", parse_address
    )
    authentication: str = choice(
        "off", ["off", "token", "tls"], "What gives the authorization policy its input.identity."
    )
    authorization: str = choice(
        "off", ["off", "basic"], "With basic, a policy decides who may make each call."
    )
    authorization_decision: str = value(
        "system/authz/allow", parse_decision_path, "PATH", "That policy's decision."
    )
    authorization_check: bool = switch(
        True, "Refuse that policy if it reads a field that its input never has."
    )
    gzip_min_size: int = value(
        "1024", parse_size, "SIZE", "The smallest REST answer to compress, for a client that asks."
    )
    gzip_level: int = value("9", parse_gzip_level, "N", "How hard to compress it, from 0 to 9.")
    opa_conventions: bool = switch(
        False, "Where Regate's conventions differ from OPA's, follow OPA's, as regate run does."
    )
    workers: int = value(
        "1", parse_workers, "N", "How many processes serve. Each can use one core."
    )

    allow_writes: bool = switch(
        False, "Let REST clients change data and policies outside the roots of the bundles."
    )
    default_decision: str = value(
        "system/main", parse_decision_path, "PATH", "The decision that POST / asks for."
    )
    allow_explain: bool = switch(
        False, "Honour ?explain and the explain flag of Decide, which reveal policy and data."
    )


@dataclass(frozen=True, kw_only=True)
class PolicySettings:
    """Loading policy"""

    engine: str = choice("native", ["native", "regopy"], "What evaluates Rego.")
    v0_compatible: bool = switch(False, "Read Rego as v0, unless a manifest says otherwise.")
    v1_compatible: bool = switch(False, "Read Rego as v1, unless a manifest says otherwise.")
    load: tuple[str, ...] = repeated(
        "PATH", "A file or folder of policies and data that is no bundle, as opa run loads them."
    )
    reload: bool = switch(True, "Follow changes to the bundles.")
    watch: bool = switch(True, "Follow changes to local files too, and not only to downloads.")
    wait_for_bundles: bool = switch(
        True, "Open the ports only once every download is live, and fail if one is not."
    )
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
    allow_all_env: bool = switch(
        False, "Let policies read every variable, and the configuration, through opa.runtime()."
    )
    ignore: tuple[str, ...] = repeated(
        "GLOBS", "Leave out a bundle's files and folders with these names.", parse_patterns
    )
    compile_cache: bool = switch(True, "Keep compiled policy on disk, for restarts and workers.")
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
    max_unzipped_size: int | None = value(
        None, parse_size, "SIZE", "The largest gzipped request once unpacked, if not the same."
    )
    http_send_cache_size: int = value("64MiB", parse_size, "SIZE", "What http.send may cache.")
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
        "envoy/authz/allow",
        parse_decision_path,
        "PATH",
        "The decision that Envoy, nginx and Traefik ask for.",
    )
    gateway_dry_run: bool = switch(False, "Decide and log, but let every gateway request through.")
    gateway_parse_body: bool = switch(True, "Give a gateway policy input.parsed_body.")
    gateway_proto_descriptor: str | None = value(
        None,
        str,
        "FILE",
        "A protobuf descriptor set, with which to parse the bodies of gRPC calls.",
    )
    gateway_metrics: bool = switch(False, "Also keep the metrics that opa-envoy-plugin has.")
    gateway_bucket: tuple[float, ...] = repeated(
        "SECONDS", "A bucket of grpc_request_duration_seconds.", parse_number
    )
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
    provider_cert: str | None = value(
        None, str, "FILE", "The client certificate for external data Providers, if not --tls-cert."
    )
    provider_key: str | None = value(None, str, "FILE", "That certificate's private key.")
    provider_cache_ttl: float = value(
        "3m", parse_pause, "DURATION", "How long templates reuse a Provider's answer, or 0."
    )


@dataclass(frozen=True, kw_only=True)
class ControllerSettings:
    """The controller"""

    controller: bool = switch(False, "Also take policy from the cluster's objects.")
    observe_only: bool = switch(False, "Write nothing to the cluster, as beside Gatekeeper.")
    leader_lease: tuple[str, str] | None = value(
        None, parse_object_name, "NAMESPACE/NAME", "Write only while holding this Lease."
    )
    audit_interval: float = value(
        "60s", parse_pause, "DURATION", "From the start of one audit to the next. 0s turns it off."
    )
    violation_limit: int = value(
        "20", parse_limit, "N", "The most violations that a constraint's status lists."
    )
    report_limit: int = value(
        "500", parse_limit, "N", "The most results in a PolicyReport. With 0, none is written."
    )
    events: bool = switch(True, "Write an Event for each denial.")
    webhook_service: tuple[str, str] | None = value(
        None,
        parse_object_name,
        "NAMESPACE/NAME",
        "Keep the webhook configurations of this name current, and point them at this Service.",
    )
    webhook_url: str | None = value(
        None, parse_https_url, "URL", "The same, but point them at this address."
    )
    webhook_secret: tuple[str, str] | None = value(
        None,
        parse_object_name,
        "NAMESPACE/NAME",
        "Keep a certificate in this Secret, serve TLS with it, and rotate it.",
    )
    webhook_rotation: float = value(
        "720h", parse_time_limit, "DURATION", "How long each such certificate is used."
    )
    webhook_ca_cert: str | None = value(
        None, str, "FILE", "The authority of --tls-cert, unless cert-manager injects it."
    )
    webhook_failure_policy: str = choice(
        "Fail", ["Fail", "Ignore"], "What the API server does when Regate does not answer."
    )
    webhook_timeout: int = value(
        "5s", parse_webhook_timeout, "DURATION", "How long it waits for an answer."
    )
    webhook_exclude_namespace: tuple[str, ...] = repeated(
        "NAME", "Leave this namespace alone. It may have a * at either end.", parse_namespace_glob
    )
    judge_kube_system: bool = switch(False, "Have the webhooks send kube-system's requests too.")
    export_vap: bool = switch(
        False, "Keep ValidatingAdmissionPolicies for constraints, and spare the webhook those."
    )
    vap_delay: float = value(
        "5s",
        parse_time_limit,
        "DURATION",
        "How long API servers get to act on a policy or a webhook, before it is relied on.",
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
        "system/log/mask",
        parse_decision_path,
        "PATH",
        "The rule that says what to remove from a record.",
    )
    decision_log_drop: str = value(
        "system/log/drop",
        parse_decision_path,
        "PATH",
        "The rule that says which decisions to leave out.",
    )
    decision_log_default_masks: bool = switch(
        True, "Mask authorization headers, cookies and the data of Secrets."
    )
    decision_log_builtins: bool = switch(
        False, "Record the results of non-deterministic built-ins, for regate replay and explain."
    )
    decision_log_header: tuple[str, ...] = repeated(
        "NAME", "A header of the REST request to put in its record."
    )
    decision_log_label: tuple[tuple[str, str], ...] = repeated(
        "NAME=VALUE", "A label for every record.", parse_label
    )


@dataclass(frozen=True, kw_only=True)
class MonitoringSettings:
    """Metrics, status reports and traces"""

    http_bucket: tuple[float, ...] = repeated(
        "SECONDS", "A bucket of http_request_duration_seconds.", parse_number
    )
    status_url: str | None = value(
        None, parse_http_url, "URL", "Report to this endpoint of OPA's status API."
    )
    status_console: bool = switch(False, "Write each status report to the log.")
    status_metrics: bool = switch(False, "Also keep OPA's metrics of bundles and plugins.")
    trace_url: str | None = value(
        None,
        parse_endpoint,
        "URL",
        "Send a span for each decision to this OTLP receiver: http, https, grpc or grpcs.",
    )
    trace_ratio: float = value(
        "1", parse_ratio, "RATIO", "The share of decisions to trace, unless a traceparent decides."
    )
    trace_service_name: str = value("regate", str, "NAME", "The service name in spans.")
    trace_attribute: tuple[tuple[str, str], ...] = repeated(
        "NAME=VALUE", "A further attribute of that service.", parse_label
    )
    trace_ca_cert: str | None = value(None, str, "FILE", "The authority of the receiver.")
    trace_client_cert: str | None = value(None, str, "FILE", "A client certificate to show it.")
    trace_client_key: str | None = value(None, str, "FILE", "That certificate's private key.")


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
class ConsoleSettings:
    """The console"""

    console: Address | None = value(
        None, parse_address_or_off, "ADDRESS", "Serve the web console here, such as 127.0.0.1:8282."
    )
    console_host: tuple[str, ...] = repeated(
        "NAME",
        "A host name by which browsers reach the console, besides localhost.",
        parse_host_name,
    )
    console_buffer_size: int = value(
        "32MiB", parse_size, "SIZE", "What each worker keeps of its recent decisions."
    )


@dataclass(frozen=True, kw_only=True)
class Settings(
    ConsoleSettings,
    ShadowSettings,
    MonitoringSettings,
    DecisionLogSettings,
    ControllerSettings,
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
    given: frozenset[str] = frozenset()  # by a flag or a variable, which outrank any configuration
    warnings: tuple[str, ...] = ()  # of what the command was given, and does not act on
    # Made with the settings, so that every worker of one server has the same.
    server_id: str = field(default_factory=lambda: str(uuid4()))
    cluster_account: str = ""  # the user that the controller writes as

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
    def waits_for_bundles(self) -> bool:
        return self.wait_for_bundles or not self.follows_changes

    @property
    def writes_events(self) -> bool:
        return self.controller and self.events and not self.observe_only

    @property
    def limits(self) -> Limits:
        return Limits(
            request_bytes=self.max_request_size,
            unzipped_bytes=self.max_unzipped_size,
            depth=self.max_depth,
            batch=self.max_batch,
            seconds=self.decision_timeout,
            items=self.max_items,
            compute_threads=self.compute_threads,
            wait_threads=self.wait_threads,
        )

    @property
    def labels(self) -> dict[str, str]:
        own_version = OPA_VERSION if self.opa_conventions else version("regate")
        return dict(self.decision_log_label) | {"id": self.server_id, "version": own_version}

    @property
    def is_logging_decisions(self) -> bool:
        return bool(self.decision_log or self.decision_log_url)

    @property
    def is_reporting_status(self) -> bool:
        return bool(self.status_url or self.status_console or self.status_metrics)

    @property
    def has_own_grpc_calls(self) -> bool:
        """The port of OPA's plugin has no TLS, so only a policy can guard more than Envoy's check.

        Where clients must show a certificate, a policy may well take that for granted.
        """
        return not self.opa_conventions or (self.authorization == "basic" and not self.tls_ca_cert)

    @property
    def ports(self) -> list[tuple[str, Address]]:
        """Each address to listen on, with its name in the log."""
        ports = [("grpc", self.grpc)] if self.grpc else []
        ports += [("http", each) for each in (self.http, *self.also_http)]
        ports += [("diagnostic", each) for each in self.diagnostic_http]
        ports += [("admission", each) for each in self.admission_http]
        ports += [("console", self.console)] if self.console else []
        if not self.opa_conventions:
            return ports
        # opa-envoy-plugin has no TLS.
        return [
            (name, replace(each, is_plain=True) if name == "grpc" else as_opa_listens(each))
            for name, each in ports
        ]

    def service_for(self, setting: str) -> Service | None:
        """How to reach a URL. The configuration's credentials are not for one that a flag names."""
        is_configured = getattr(self, setting) == self.config.values.get(setting)
        return self.config.services.get(setting) if is_configured else None

    def with_config(self, config: Config) -> "Settings":
        """With this configuration's values, where no flag or variable gives another."""
        values = {
            name: SETTINGS[name].value_of(text)
            for name, text in config.values.items()
            if name in SETTINGS.keys() - self.given
        }
        if self.grpc is None and config.has_gateway_plugin and "grpc" not in self.given:
            values.setdefault("grpc", _GATEWAY_PLUGIN_ADDRESS)
        return replace(self, config=config, **values)


SETTINGS = settings_of(Settings)
_GATEWAY_PLUGIN_ADDRESS = parse_address(":9191")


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

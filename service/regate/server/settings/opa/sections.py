"""The sections whose keys are only other names for Regate's settings."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from regate.net.services import Service
from regate.server.settings.entries import Entry, Fields
from regate.server.settings.opa.bundles import read_delays
from regate.server.settings.opa.services import Services, chosen_service
from regate.server.settings.parsers import one_of, parse_number

# A setting's name, and the entry that holds its value, or else that value as it would be typed.
# A `Service` says how to reach the URL of the setting.
Assignments: TypeAlias = Iterator[tuple[str, Entry | str | bool | list[str] | Service]]

GATEWAY_PLUGIN = "envoy_ext_authz_grpc"

_REPORTING = {
    "min_delay_seconds": "decision_log_min_delay",
    "max_delay_seconds": "decision_log_max_delay",
    "upload_size_limit_bytes": "decision_log_upload_size",
    "buffer_size_limit_bytes": "decision_log_buffer_size",
}
_RULES = {"mask_decision": "decision_log_mask", "drop_decision": "decision_log_drop"}
_GATEWAY = {
    "addr": "grpc",
    "path": "gateway_path",
    "query": "gateway_path",
    "dry-run": "gateway_dry_run",
    "enable-reflection": "grpc_reflection",
    "enable-performance-metrics": "gateway_metrics",
    "grpc-request-duration-seconds-buckets": "gateway_bucket",
    "proto-descriptor": "gateway_proto_descriptor",
}
_TRACE_FILES = {
    "tls_ca_cert_file": "trace_ca_cert",
    "tls_cert_file": "trace_client_cert",
    "tls_private_key_file": "trace_client_key",
}
_TRACE_RESOURCE = {
    "service_namespace": "service.namespace",
    "service_version": "service.version",
    "service_instance_id": "service.instance.id",
    "deployment_environment": "deployment.environment.name",
}
_MOST_CACHE = "1000GiB"


def _renamed(fields: Fields, names: Mapping[str, str]) -> Assignments:
    return ((names[key], entry) for key, entry in fields.items() if key in names)


def _decision_logs(section: Entry, services: Services) -> Assignments:
    own = ("service", "resource", "partition_name", "console", "reporting", "request_context")
    fields = section.fields((*own, *_RULES), ["plugin"])
    reporting = fields.below(
        "reporting",
        (*_REPORTING, "trigger", "max_decisions_per_second"),
        tuning=("buffer_type", "buffer_size_limit_events"),
    )
    read_delays(reporting)
    if reporting.optional("trigger", one_of(["periodic", "immediate"])) == "immediate":
        reporting.pop("min_delay_seconds", None)
        reporting.pop("max_delay_seconds", None)
        yield "decision_log_max_delay", "0s"
    if (limit := reporting.get("buffer_size_limit_bytes")) and limit.node.value == 0:
        limit.warn("Regate's buffer always has a limit: see --decision-log-buffer-size")
        del reporting["buffer_size_limit_bytes"]
    if rate := reporting.optional("max_decisions_per_second", parse_number):
        yield "decision_log_max_rate", str(max(round(rate), 1))
    yield from _renamed(fields, _RULES)
    yield from _renamed(reporting, _REPORTING)
    http = fields.below("request_context", ["http"]).below("http", ["headers"])
    if "headers" in http and http["headers"].node.value:
        yield "decision_log_header", http["headers"]
    if is_on_console := fields.is_on("console"):
        yield "decision_log", "-"
    if "service" in fields or (services and not is_on_console):
        endpoint, partition = (
            chosen_service(fields, services),
            fields.optional("partition_name", str),
        )
        resource = f"logs/{partition}" if partition else fields.optional("resource", str) or "logs"
        yield "decision_log_url", endpoint.url_of(resource)
        yield "decision_log_url", endpoint.service
    elif not is_on_console:
        section.warn("has neither a `service` nor `console`, so it sends decisions nowhere")


def _status(section: Entry, services: Services) -> Assignments:
    names = {"console": "status_console", "prometheus": "status_metrics"}
    own = ("service", "partition_name", "trigger")
    fields = section.fields((*own, *names), ["plugin"], ["prometheus_config"])
    fields.optional("trigger", one_of(["periodic"]))
    yield from _renamed(fields, names)
    if "service" in fields or (services and not any(map(fields.is_on, names))):
        endpoint, partition = (
            chosen_service(fields, services),
            fields.optional("partition_name", str),
        )
        yield "status_url", endpoint.url_of(f"status/{partition}" if partition else "status")
        yield "status_url", endpoint.service
    elif not any(map(fields.is_on, names)):
        section.warn("has no `service`, `console` or `prometheus`, so it reports nowhere")


def _plugins(section: Entry, _services: Services) -> Assignments:
    for name, plugin in section.children().items():
        if name not in (GATEWAY_PLUGIN, "envoy.ext_authz.grpc"):
            plugin.fault(f"Regate has no such plugin; its only one is {GATEWAY_PLUGIN}")
            continue
        sizes = ("grpc-max-recv-msg-size", "grpc-max-send-msg-size")
        fields = plugin.fields((*_GATEWAY, "skip-request-body-parse"), tuning=sizes)
        if "path" in fields and "query" in fields:
            raise fields["query"].fault("give either `path` or `query`")
        yield from _renamed(fields, _GATEWAY)
        if "skip-request-body-parse" in fields:
            yield "gateway_parse_body", not fields.is_on("skip-request-body-parse")


def _caching(section: Entry, _services: Services) -> Assignments:
    fields = section.fields(
        ["inter_query_builtin_cache"], tuning=["inter_query_builtin_value_cache"]
    )
    eviction = ("forced_eviction_threshold_percentage", "stale_entry_eviction_period_seconds")
    cache = fields.below("inter_query_builtin_cache", ["max_size_bytes"], tuning=eviction)
    if size := cache.get("max_size_bytes"):
        yield "http_send_cache_size", size if size.parse(parse_number) else _MOST_CACHE


def _server(section: Entry, _services: Services) -> Assignments:
    fields = section.fields(("decoding", "encoding", "metrics"), tuning=["logger_plugin"])
    decoding = fields.below("decoding", ("max_length", "gzip"))
    yield from _renamed(decoding, {"max_length": "max_request_size"})
    yield from _renamed(decoding.below("gzip", ["max_length"]), {"max_length": "max_unzipped_size"})
    names = {"min_length": "gzip_min_size", "compression_level": "gzip_level"}
    yield from _renamed(fields.below("encoding", ["gzip"]).below("gzip", names), names)
    durations = "http_request_duration_seconds"
    histogram = (
        fields.below("metrics", ["prom"]).below("prom", [durations]).below(durations, ["buckets"])
    )
    yield from _renamed(histogram, {"buckets": "http_bucket"})


def _distributed_tracing(section: Entry, _services: Services) -> Assignments:
    own = ("type", "address", "service_name", "sample_percentage", "encryption", "resource")
    tuning = ("batch_span_processor_options", "exclude_paths")
    fields = section.fields((*own, "allow_insecure_tls", *_TRACE_FILES), tuning=tuning)
    if not ("type" in fields and fields["type"].node.value):
        return
    protocol = fields["type"].parse(one_of(["grpc", "http"]))
    address = fields.optional("address", str) or f"localhost:{4317 if protocol == 'grpc' else 4318}"
    # YAML reads a bare `off` as false.
    encryption = fields.optional("encryption", one_of(["off", "false", "tls", "mtls"]))
    is_secure = encryption in ("tls", "mtls")
    if encryption == "mtls":
        fields.required("tls_cert_file")
    if fields.is_on("allow_insecure_tls"):
        fields["allow_insecure_tls"].warn("has no effect: the collector's certificate is checked")
    yield "trace_url", f"{protocol}{'s' * is_secure}://{address}"
    yield "trace_service_name", fields.optional("service_name", str) or "opa"
    if (percentage := fields.optional("sample_percentage", parse_number)) is not None:
        yield "trace_ratio", f"{percentage / 100:.10f}"
    if is_secure:
        yield from _renamed(fields, _TRACE_FILES)
    if resource := fields.below("resource", _TRACE_RESOURCE):
        pairs = [f"{_TRACE_RESOURCE[key]}={each.text()}" for key, each in resource.items()]
        yield "trace_attribute", pairs


def _storage(section: Entry, _services: Services) -> Assignments:
    if disk := section.fields(["disk"]).get("disk"):
        disk.fault("Regate keeps data in memory, so a restart would lose what clients have written")
    yield from ()


def _metrics_export(section: Entry, _services: Services) -> Assignments:
    section.warn("has no effect: Regate pushes no metrics, so have the collector read /metrics")
    yield from ()


SECTIONS = {
    "caching": _caching,
    "decision_logs": _decision_logs,
    "distributed_tracing": _distributed_tracing,
    "metrics_export": _metrics_export,
    "plugins": _plugins,
    "server": _server,
    "status": _status,
    "storage": _storage,
}

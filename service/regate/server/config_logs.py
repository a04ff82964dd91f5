"""OPA's settings for the decision log, as values of Regate's."""

from regate.net.services import Service
from regate.server.config_opa import Services, chosen_service, optional, read_delays
from regate.server.config_tree import Entry

_RULES = {"mask_decision": "decision_log_mask", "drop_decision": "decision_log_drop"}
_REPORTING = {
    "min_delay_seconds": "decision_log_min_delay",
    "max_delay_seconds": "decision_log_max_delay",
    "upload_size_limit_bytes": "decision_log_upload_size",
    "buffer_size_limit_bytes": "decision_log_buffer_size",
    "max_decisions_per_second": "decision_log_max_rate",
}


def read_decision_logs(
    section: Entry, services: Services
) -> tuple[dict[str, Entry], dict[str, str], Service | None]:
    """The entries that only need a setting's name, the values worked out, and the collector."""
    fields = section.fields(
        ("service", "resource", "partition_name", "console", "reporting", *_RULES),
        ("plugin", "request_context"),
    )
    reporting = {}
    if "reporting" in fields:
        others = ("buffer_type", "buffer_size_limit_events")
        reporting = fields["reporting"].fields((*_REPORTING, "trigger"), others)
    read_delays(reporting)
    if optional(reporting, "trigger", str) not in (None, "periodic"):
        reporting["trigger"].fault("Regate supports only `periodic`")
    names = _RULES | _REPORTING
    renamed = {names[key]: entry for key, entry in (fields | reporting).items() if key in names}
    values = {"decision_log": "-"} if "console" in fields and fields["console"].boolean() else {}
    if "service" not in fields and (values or not services):
        return renamed, values, None
    endpoint = chosen_service(section, fields, services)
    partition = optional(fields, "partition_name", str)
    resource = f"logs/{partition}" if partition else optional(fields, "resource", str) or "logs"
    return renamed, values | {"decision_log_url": endpoint.url_of(resource)}, endpoint.service

"""What a policy asks of the API server: webhook configurations, or policies of its own."""

from regate.admission.export.gaps import Gap, read_webhook_configurations, webhook_gaps
from regate.admission.export.notes import webhook_notes
from regate.admission.export.vap import export_vap
from regate.admission.export.webhooks import Installation, chart_values, webhook_configurations

__all__ = [
    "Gap",
    "Installation",
    "chart_values",
    "export_vap",
    "read_webhook_configurations",
    "webhook_configurations",
    "webhook_gaps",
    "webhook_notes",
]

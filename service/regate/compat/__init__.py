"""What Go's libraries do, and formats that several packages read. It knows nothing of Rego."""

from typing import Any

JsonObject = dict[str, Any]

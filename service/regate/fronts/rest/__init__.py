"""OPA's REST API, as its clients use it."""

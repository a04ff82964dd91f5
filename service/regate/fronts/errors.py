"""Why a server does not start, and the codes with which every front end refuses a request."""

INVALID_PARAMETER = "invalid_parameter"
LIMIT_EXCEEDED = "limit_exceeded"
NOT_FOUND = "resource_not_found"
UNAUTHORIZED = "unauthorized"


class StartError(Exception):
    """Its message is for the operator."""

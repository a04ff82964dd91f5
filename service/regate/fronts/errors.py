"""Why a server does not start."""


class StartError(Exception):
    """Its message is for the operator."""

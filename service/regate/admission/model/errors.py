"""The errors of admission."""

from regate.rego.errors import RegoError

MALFORMED_REVIEW = "malformed_review"
NO_ADMISSION_POLICY = "no_admission_policy"
INVENTORY_ERROR = "inventory_error"
CHECK_ERROR = "check_error"


class MalformedReviewError(RegoError):
    """The caller's fault: what it sent is no AdmissionReview."""

    def __init__(self, message: str) -> None:
        super().__init__(MALFORMED_REVIEW, message)
        self.args = (message,)


class InventoryError(RegoError):
    """The cluster could not be read. Each constraint that needed it fails."""

    def __init__(self, message: str) -> None:
        super().__init__(INVENTORY_ERROR, message)
        self.args = (message,)


class CheckError(RegoError):
    """A constraint or a mutator cannot do its work on this request."""

    def __init__(self, message: str) -> None:
        super().__init__(CHECK_ERROR, message)
        self.args = (message,)

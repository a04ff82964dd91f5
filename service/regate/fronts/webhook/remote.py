"""A `Reviewer` that asks the service over gRPC, and answers for it when it cannot."""

import grpc
import structlog

from regate.admission import MALFORMED_REVIEW, NO_ADMISSION_POLICY, MalformedReviewError, Verdict
from regate.admission.review.kinds import REVIEW_KINDS, decode_review, log_fields, unjudged
from regate.fronts.grpc.admission import METHOD_OF_PATH
from regate.fronts.webhook.upstream import Upstream
from regate.rego.errors import RegoError
from regate.rego.values.json_codec import encode_json
from regate.telemetry.metrics import Family, Metrics

# Any other status is an answer, such as a refused token, and never fails open.
_UNREACHABLE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)

_UNDECIDED = Family(
    "regate_webhook_undecided_total",
    "Reviews that the service did not answer.",
    "counter",
    ("outcome",),
)

log = structlog.get_logger()


class RemoteReviewer:
    def __init__(self, upstream: Upstream, *, fail_open: bool, max_depth: int) -> None:
        self._upstream = upstream
        self._fail_open = fail_open
        self._max_depth = max_depth
        self._undecided = {"failed_open": 0, "denied": 0}

    def metrics(self) -> Metrics:
        return {_UNDECIDED: {(outcome,): count for outcome, count in self._undecided.items()}}

    async def __call__(self, path: str, body: bytes, seconds: float) -> bytes:
        try:
            response = await self._upstream.call(METHOD_OF_PATH[path], body.decode(), seconds)
        except UnicodeError:
            raise MalformedReviewError("the review is not UTF-8") from None
        except grpc.aio.AioRpcError as error:
            code, message = error.trailing_metadata().get("regate-error-code"), error.details()
            if code == MALFORMED_REVIEW:
                raise MalformedReviewError(message or "") from None
            if code == NO_ADMISSION_POLICY:
                raise RegoError(NO_ADMISSION_POLICY, message or "") from None
            return self._answer_alone(path, body, error)
        return response.review_json.encode()

    def _answer_alone(self, path: str, body: bytes, error: grpc.aio.AioRpcError) -> bytes:
        kind = REVIEW_KINDS[path]
        request = kind.parse(decode_review(body, self._max_depth))
        unreachable = error.code() in _UNREACHABLE
        state = "is unreachable" if unreachable else f"refused the call ({error.code().name})"
        reason = f"the policy service at {self._upstream.address} {state}"
        facts = {"reason": reason, "error": error.details(), "path": path}
        if unreachable and self._fail_open:
            self._undecided["failed_open"] += 1
            log.warning("failed open", **facts, **log_fields(request))
            annotations = {"failed-open": "true", "failed-open-reason": reason}
            verdict = Verdict(audit_annotations=annotations)
        else:
            self._undecided["denied"] += 1
            log.error("denied without a decision", **facts, **log_fields(request))
            verdict = unjudged(f"{reason}, so the request could not be judged")
        return encode_json(kind.respond(request, verdict))

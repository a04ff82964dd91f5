"""`/v1/admit`, `/v1/mutate` and `/v1/imagereview`."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias
from urllib.parse import parse_qs

from regate.admission import MalformedReviewError
from regate.admission.review.kinds import ADMIT, IMAGE_REVIEW, MUTATE
from regate.compat.caches import cached
from regate.compat.time.durations import parse_duration
from regate.fronts.http import Request, Response, Route
from regate.fronts.http.messages import TEXT
from regate.fronts.reviews import Reviews
from regate.rego.errors import BuiltinError, RegoError
from regate.rego.values.json_codec import encode_json

# Takes a decision's path, a review and the seconds left, and gives the review that answers it.
# It raises `MalformedReviewError`, or another `RegoError` if it has no policy to judge by.
Reviewer: TypeAlias = Callable[[str, bytes, float], Awaitable[bytes]]

_PATHS = {"/v1/admit": ADMIT, "/v1/mutate": MUTATE, "/v1/imagereview": IMAGE_REVIEW}
_API_SERVER_DEFAULT = "10s"
# The API server's clock started before it connected, and the answer has yet to reach it.
_MARGIN_SECONDS, _MARGIN_SHARE = 0.5, 0.3


def webhook_routes(reviewer: Reviewer) -> list[Route]:
    return [
        Route(url, partial(_answer, reviewer, path), methods=("POST",))
        for url, path in _PATHS.items()
    ]


def local_reviewer(reviews: Reviews) -> Reviewer:
    async def review(path: str, body: bytes, seconds: float) -> bytes:
        decision = await reviews.judge(path, body, seconds)
        if error := decision.error:
            raise RegoError(error.code, error.message, None, error.hint)
        return encode_json(decision.result)

    return review


async def _answer(reviewer: Reviewer, path: str, request: Request) -> Response:
    try:
        return Response(await reviewer(path, request.body, _seconds_to_answer(request.query)))
    except RegoError as error:
        # The API server shows its user an error's body only if that is plain text.
        text = f"{error.message} ({error.hint})" if error.hint else error.message
        status = 400 if isinstance(error, MalformedReviewError) else 500
        body = f"{text}\n".encode(errors="backslashreplace")
        return Response(body, status, TEXT)


@cached()
def _seconds_to_answer(query: str) -> float:
    text = parse_qs(query).get("timeout", [_API_SERVER_DEFAULT])[0]
    try:
        seconds = parse_duration(text) / 1e9
    except (BuiltinError, ValueError):
        seconds = 0
    if seconds <= 0:
        raise MalformedReviewError("the timeout parameter is not a duration, such as 10s")
    return seconds - min(_MARGIN_SECONDS, seconds * _MARGIN_SHARE)

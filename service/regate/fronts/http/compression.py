"""Compressing an answer for a client that asks for it."""

import gzip
import re
from dataclasses import dataclass, replace

from regate.fronts.http.messages import Request, Response

_GZIP = re.compile(r"(?:^|,)\s*gzip\s*(?:,|$|;(?!\s*q=0\.?0*\s*(?:,|$)))", re.IGNORECASE)
_VARY = ("Vary", "Accept-Encoding")


def accepts_gzip(request: Request) -> bool:
    return bool(_GZIP.search(request.header("accept-encoding") or ""))


@dataclass(frozen=True, slots=True)
class Gzip:
    min_bytes: int = 1024
    level: int = 9

    def applied(self, request: Request, response: Response) -> Response:
        if len(response.body) < self.min_bytes:
            return response
        if not accepts_gzip(request):
            return replace(response, headers=[_VARY])
        body = gzip.compress(response.body, self.level, mtime=0)
        return replace(response, body=body, headers=[_VARY, ("Content-Encoding", "gzip")])

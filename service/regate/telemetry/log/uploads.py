"""OPA's decision log API: each request is a gzipped JSON array of records."""

import gzip
from collections.abc import Iterator, Sequence
from http import HTTPStatus

from regate.net.services import Service, ServiceError, public_url, request
from regate.rego.values.json_codec import decode_json, encode_json
from regate.telemetry.log.outbox import SHORTENED, TOO_LARGE, WRITTEN, SinkError
from regate.telemetry.log.records import CALLS, RECORD_DEPTH

_HEADERS = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
_REQUEST_SECONDS = 30
_FILL = 0.9  # aim below the limit, since a chunk that passes it is compressed twice


class UploadSink:
    kind = "upload"

    def __init__(self, url: str, service: Service, *, max_bytes: int) -> None:
        self.name = public_url(url)
        self._url = url
        self._service = service
        self._max_bytes = max_bytes
        self._ratio = 4.0  # how well the last chunk compressed

    def deliver(self, lines: Sequence[bytes]) -> Iterator[tuple[int, str]]:
        start = 0
        while start < len(lines):
            end, room = start + 1, self._max_bytes * self._ratio * _FILL - len(lines[start])
            while end < len(lines) and (room := room - len(lines[end])) > 0:
                end += 1
            yield from self._deliver_chunk(lines[start:end])
            start = end

    def _deliver_chunk(self, lines: Sequence[bytes]) -> Iterator[tuple[int, str]]:
        if self._upload(lines):
            yield len(lines), WRITTEN
        elif half := len(lines) // 2:
            yield from self._deliver_chunk(lines[:half])
            yield from self._deliver_chunk(lines[half:])
        else:
            # Were it just dropped, a client could stay out of the log by padding its request.
            is_sent = any(self._upload([line]) for line in _shortenings(lines[0]))
            yield 1, SHORTENED if is_sent else TOO_LARGE

    def _upload(self, lines: Sequence[bytes]) -> bool:
        """False if they are too large, for the limit or for the collector."""
        array = b"[%b]" % b",".join(lines)
        body = gzip.compress(array, compresslevel=6, mtime=0)
        self._ratio = len(array) / len(body)
        if len(body) > self._max_bytes:
            return False
        try:
            reply = request(
                self._service,
                self._url,
                method="POST",
                headers=_HEADERS,
                body=body,
                seconds=_REQUEST_SECONDS,
            )
        except ServiceError as error:
            raise SinkError(str(error)) from None
        if reply.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return False
        if reply.status // 100 != 2:
            raise SinkError(str(reply.refusal()), reply.retry_after or 0)
        return True


def _shortenings(line: bytes) -> Iterator[bytes]:
    record = decode_json(line, max_depth=RECORD_DEPTH)
    for part in (CALLS, "input", "result", "query"):
        if part in record:
            del record[part]
            for name in ("erased", "masked"):
                record[name] = [p for p in record.get(name, ()) if not p.startswith(f"/{part}")]
            record["erased"].append(f"/{part}")
            yield encode_json(record)

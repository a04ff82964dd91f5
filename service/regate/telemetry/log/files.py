"""Appends lines to a file or to standard output, which other processes may share."""

import fcntl
import os
import select
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import time_ns

from regate.telemetry.log.outbox import WRITTEN, SinkError
from regate.telemetry.log.records import format_timestamp

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
_CONSOLE_FIELDS = (
    b'{"level":"info","msg":"Decision Log","time":"%b","type":"openpolicyagent.org/decision_logs",'
)
_FILE_WRITE_BYTES = 1 << 20
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK  # never wait for a FIFO's reader
_MODE = 0o640


class FileSink:
    """`-` is standard output. Raises `SinkError` if the file cannot be opened."""

    kind = "file"

    def __init__(self, path: str) -> None:
        self.name = "standard output" if path == "-" else path
        self._path = None if path == "-" else os.path.abspath(path)
        self._is_torn = False  # whether this process left a line unfinished
        with _as_sink_error():
            self._file = os.open(self._path, _APPEND, _MODE) if self._path else _STANDARD_OUTPUT

    def __del__(self) -> None:
        if self._path and hasattr(self, "_file"):
            os.close(self._file)

    def deliver(self, lines: Sequence[bytes]) -> Iterator[tuple[int, str]]:
        with _as_sink_error():
            self._follow_rotation()
            is_regular = stat.S_ISREG(os.fstat(self._file).st_mode)
            # A pipe keeps only small writes whole, and standard error may be the same pipe.
            limit = _FILE_WRITE_BYTES if is_regular else select.PIPE_BUF
            with self._reader(is_regular) as reader, _locked(self._file):
                if self._is_torn if reader is None else _ends_mid_line(reader):
                    yield from self._write([b"\n"], counts=False)
                for batch in _batches(lines, limit):
                    yield from self._write(batch)

    def _write(self, lines: Sequence[bytes], counts: bool = True) -> Iterator[tuple[int, str]]:
        """One write, unless the system takes only a part."""
        data = b"".join(lines)
        while data:
            try:
                size = os.write(self._file, data)
            except BlockingIOError:
                waiter = select.poll()
                waiter.register(self._file, select.POLLOUT)
                waiter.poll()
                continue
            self._is_torn = data[size - 1 : size] != b"\n"
            if counts:
                yield data.count(b"\n", 0, size), WRITTEN
            data = data[size:]

    def _follow_rotation(self) -> None:
        if self._path is None:
            return
        with suppress(FileNotFoundError):
            if os.path.samestat(os.stat(self._path), os.fstat(self._file)):
                return
        old, self._file = self._file, os.open(self._path, _APPEND, _MODE)
        os.close(old)

    @contextmanager
    def _reader(self, is_regular: bool) -> Iterator[int | None]:
        """To see if a full disk or a killed process left half a line. Closing it ends the lock."""
        reader = None
        if is_regular and self._path:
            with suppress(OSError):
                reader = os.open(self._path, os.O_RDONLY)
        try:
            yield reader
        finally:
            if reader is not None:
                os.close(reader)


class ConsoleSink(FileSink):
    """As OPA's console has them: among the lines of the server's own log."""

    def __init__(self) -> None:
        super().__init__("-")
        self.name, self._file = "standard error", _STANDARD_ERROR

    def deliver(self, lines: Sequence[bytes]) -> Iterator[tuple[int, str]]:
        start = _CONSOLE_FIELDS % format_timestamp(time_ns()).encode()
        return super().deliver([start + line[1:] for line in lines])


def _ends_mid_line(reader: int) -> bool:
    size = os.fstat(reader).st_size
    return size > 0 and os.pread(reader, 1, size - 1) not in (b"\n", b"")


def _batches(lines: Sequence[bytes], limit: int) -> Iterator[Sequence[bytes]]:
    start = size = 0
    for index, line in enumerate(lines):
        if size and size + len(line) > limit:
            yield lines[start:index]
            start, size = index, 0
        size += len(line)
    yield lines[start:]


@contextmanager
def _locked(file: int) -> Iterator[None]:
    """Unlike `flock`, this lock tells apart processes that inherited one descriptor."""
    with suppress(OSError):  # not every kind of file has locks
        fcntl.lockf(file, fcntl.LOCK_EX)
    try:
        yield
    finally:
        with suppress(OSError):
            fcntl.lockf(file, fcntl.LOCK_UN)


@contextmanager
def _as_sink_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SinkError(str(error.strerror).lower()) from None

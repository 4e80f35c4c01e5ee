"""Standard streams that may be closed or full without changing what a process does."""

import io
import os
import select
import sys
import time
from typing import Any


class _Output(io.RawIOBase):
    """Drops what cannot be written, and remembers why. It stays open, whatever users' code does with it."""

    def __init__(self, stream: Any) -> None:
        self.error: OSError | None = None
        self._stream = stream  # held, since it would close its raw file when collected
        self._raw = getattr(stream.buffer, "raw", stream.buffer)
        self.name = stream.name

    def write(self, data: Any) -> int:
        try:
            while (written := self._raw.write(data)) is None:  # a non-blocking pipe whose reader is behind
                time.sleep(0.01)
            return int(written)
        except OSError as error:
            self.error = error
            return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())

    def close(self) -> None:
        pass


def guard_streams() -> None:
    """Makes printing safe for the rest of this process. It is for our own processes, not for a caller's."""
    # A closed descriptor would be given to the next file opened. Stdout's stand-in is read-only, so that writes fail.
    for number, name, flags in ((0, "stdin", os.O_RDONLY), (1, "stdout", os.O_RDONLY), (2, "stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            _to_null(number, flags)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))
    if _is_broken(2):  # native code and child processes write to the descriptor itself
        _to_null(2, os.O_WRONLY)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            stream.flush()
            buffer = io.BufferedWriter(_Output(stream))
            guarded = io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)
            setattr(sys, name, guarded)
            setattr(sys, f"__{name}__", guarded)


def take_stdout_error() -> OSError | None:
    """Flushes stdout, and returns the reason if any output was lost since the last call."""
    sys.stdout.flush()
    output = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if not isinstance(output, _Output):
        return None
    error, output.error = output.error, None
    return error


def _to_null(number: int, flags: int) -> None:
    null = os.open(os.devnull, flags)
    if null != number:
        os.dup2(null, number)
        os.close(null)
    os.set_inheritable(number, True)


def _is_broken(number: int) -> bool:
    if sys.platform == "win32":
        return False
    try:
        os.write(number, b"")
    except OSError:
        return True
    poll = select.poll()
    poll.register(number, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))

"""Gives a run time to put its collection back when its terminal is closed, or its job is cancelled."""

import signal
import threading
from types import TracebackType
from typing import Any, Self

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGTERM")]


class Termination:
    """A block that SIGHUP or SIGTERM ends as Ctrl-C does. `nohup`, or a program's own handler, is left in force."""

    def __init__(self) -> None:
        self._before: dict[signal.Signals, Any] = {}
        self._received = self._postponed = False

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in _SIGNALS:
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    self._before[number] = signal.signal(number, self._handle)
        return self

    def postpone(self) -> None:
        """From now on, a signal waits for the end of the block."""
        self._postponed = True

    def _handle(self, *_: object) -> None:
        at_once = not self._postponed
        self._received = self._postponed = True  # a terminal that is closed sends SIGHUP twice
        if at_once:
            raise KeyboardInterrupt

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        if self._received and error is None:
            raise KeyboardInterrupt

"""Turning the signals that end a program into a request to save and stop."""

import signal
from types import TracebackType
from typing import Self

from swingup import _native, _signals
from swingup._progress import say


class Stoppable:
    """A `with` block around a native call, which raises at its end if a signal has stopped that."""

    def __init__(self) -> None:
        self.stop = _native.Stop()
        self.has_signals = False
        self.received: int | None = None

    def catch_signals(self) -> None:
        self.has_signals = _signals.catch(self.receive)

    def receive(self, number: int) -> None:
        # A second Ctrl-C does not wait for an environment that hangs. A second SIGTERM does, since
        # `timeout` sends two at once.
        if self.received is not None and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
        self.stop.set()

    def stop_message(self) -> str:
        """What has become of the work that was stopped."""
        return "stopped"

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self.has_signals:
            _signals.release()
        if self.received is None or error is not None:
            return
        if self.received == signal.SIGINT:
            raise KeyboardInterrupt(self.stop_message())
        say(f"{signal.Signals(self.received).name}: {self.stop_message()}")
        # The code that a shell gives a program which that signal has ended.
        raise SystemExit(128 + self.received)

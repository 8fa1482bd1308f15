"""Python's side of a run: its progress, the callback, and signals."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from swingup import _callback, _native
from swingup._copies import Copies
from swingup._progress import Display
from swingup._stopping import Stoppable

Counters = tuple[int, int, int, float, float | None]
"""A run's steps, episodes, updates, seconds and recent return."""
Line = tuple[list[tuple[str, float]], _native.Policy]


class Watcher(Stoppable):
    """The native module calls `begin` once, and `on_progress` at least ten times a second."""

    def __init__(
        self, threads: int | None, callback: _callback.Callback | None, progress: bool
    ) -> None:
        super().__init__()
        if callback is not None and not callable(callback):
            raise TypeError(
                f"`callback` is {callback!r}, but must be one function that takes a "
                "`swingup.Progress`. Evaluation, the best policy and checkpoints need none"
            )
        self.threads, self.callback, self.progress = threads, callback, progress
        self.folder: Path | None = None
        self.display: Display | None = None

    def begin(self, settings: str, folder: Path | None, envs: Copies) -> _native.Stop:
        self.folder, self.envs = folder, envs
        self.settings_text, self.settings = settings, tomllib.loads(settings)
        self.catch_signals()
        return self.stop

    def on_progress(self, counters: Counters, line: Line | None) -> bool:
        """Say whether to go on. There is a `line` of metrics only if there is a callback."""
        step, episodes, updates, seconds, recent_return = counters
        if self.progress:
            unit, done = ("steps", step) if self.settings["steps"] else ("episodes", episodes)
            label = str(self.folder or self.settings["algorithm"])
            self.display = self.display or Display(label, self.settings[unit], unit, done)
            self.display.show(done, step, seconds, recent_return)
        if self.callback is None or line is None:
            return True
        metrics, policy = line
        numbers = {"step": step, "episodes": episodes, "updates": updates, "seconds": seconds}
        progress = _callback.Progress(numbers | dict(metrics))
        progress.recent_return = recent_return
        answer = _callback.call(self.callback, progress, policy, self.envs)
        # Not any false value: a callback may well end with a call that returns 0 or [].
        return answer is not False and answer is not np.False_

    def stop_message(self) -> str:
        return f"saved; swingup.resume({str(self.folder)!r}) goes on" if self.folder else "stopped"

    def __exit__(self, *error: Any) -> None:
        try:
            if self.display is not None:
                self.display.close()
        finally:
            super().__exit__(*error)

"""A process that carries out runs of a sweep, since one interpreter steps only one at a time."""

import multiprocessing
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from gymnasium.vector.utils import CloudpickleWrapper

from swingup import _native, _signals
from swingup._arguments import choose
from swingup._sources import Env
from swingup._watcher import Counters, Line, Watcher

_SECONDS_TO_EXIT = 5


class SweepWorker:
    """After `begin`, the native module calls `receive` and `answer` in turn until the run ends."""

    def __init__(self, env: Env | None = None, eval_env: Env | None = None) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        # Only pickled where Python does not fork.
        envs = CloudpickleWrapper(lambda: (env, eval_env))
        # Not a daemon, which may not start processes, as many simulators do.
        self.process = multiprocessing.Process(target=_serve, args=(theirs, self.pipe, envs))
        self.process.start()
        theirs.close()

    def begin(self, folder: Path, threads: int) -> None:
        self.pipe.send((folder, threads))

    def receive(self) -> Counters | str | None:
        """Where the run stands, why it has failed, or nothing once it has ended."""
        try:
            # A process that the worker has started may keep the pipe open after its death.
            while not self.pipe.poll(1) and self.process.is_alive():
                pass
            if self.pipe.poll():
                message: Counters | str | None = self.pipe.recv()
                return message
        except (EOFError, ConnectionError):
            self.process.join(_SECONDS_TO_EXIT)
        return f"its process has died, with exit code {self.process.exitcode}"

    def answer(self, go_on: bool) -> None:
        # `receive` reports a death.
        with suppress(ConnectionError):
            self.pipe.send(go_on)

    def close(self) -> None:
        with suppress(ConnectionError):
            self.pipe.send(None)
        self.process.join(_SECONDS_TO_EXIT)
        self.kill()
        self.process.join()
        self.pipe.close()

    def kill(self) -> None:
        self.process.kill()


class _Relay(Watcher):
    """Lets the sweep's process decide whether a run goes on. If that has gone, the run saves."""

    def __init__(self, pipe: Any, threads: int) -> None:
        super().__init__(threads, None, False)
        self.pipe = pipe

    def on_progress(self, counters: Counters, line: Line | None) -> bool:
        with suppress(EOFError, ConnectionError):
            self.pipe.send(counters)
            return bool(self.pipe.recv())
        return False


def _serve(pipe: Any, parents_end: Any, envs: Any) -> None:
    parents_end.close()
    _signals.leave_to_parent()
    with suppress(EOFError, ConnectionError):
        while job := pipe.recv():
            pipe.send(_run(job, pipe, envs))


def _run(job: tuple[Path, int], pipe: Any, envs: Any) -> str | None:
    folder, threads = job
    try:
        registry, _ = choose(*envs())
        with suppress(_native.DivergedError), _Relay(pipe, threads) as relay:
            _native.run_prepared(registry, folder, relay)
    except Exception as error:
        return "".join(traceback.format_exception(error)).rstrip()
    return None

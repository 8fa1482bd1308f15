"""Worker processes on this machine, one for each copy of an environment."""

import atexit
import multiprocessing
from multiprocessing.connection import Connection
from typing import Any

from gymnasium.vector.utils import CloudpickleWrapper

from swingup import _links, _randomness, _serving, _signals
from swingup._copies import Copy, Recipe


class Processes:
    """A `_links.Pool`."""

    def host(self) -> "_Process":
        return _Process()

    def note_stepping(self) -> None:
        pass

    def replace(self, host: _links.Host) -> None:
        # On one machine it is the environment that has crashed, and it would again.
        raise ChildProcessError("a worker process has died")


class _Process:
    """A `_links.Host`."""

    def connect(self, recipe: Recipe, is_checked: bool) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        arguments = (theirs, ours, CloudpickleWrapper(lambda: recipe), is_checked)
        self.process = multiprocessing.Process(target=_work, args=arguments, daemon=True)
        self.process.start()
        theirs.close()
        # Workers outlast the SIGTERM with which `multiprocessing` ends them when Python exits.
        atexit.register(self.release)
        return ours

    def is_lost(self) -> bool:
        # A process that the environment has started may hold the connection open.
        return self.process.exitcode is not None

    def release(self) -> None:
        atexit.unregister(self.release)
        self.process.kill()
        self.process.join()


def _work(connection: Connection, parents_end: Connection, unwrap: Any, is_checked: bool) -> None:
    parents_end.close()
    _signals.leave_to_parent()
    # A daemon may not start processes, as many simulators do.
    multiprocessing.current_process().daemon = False
    recipe = unwrap()

    def open_copy(seed: int) -> Copy:
        _randomness.diverge_inherited(seed)
        _randomness.seed_process(seed)
        return Copy(recipe.make(), recipe, is_checked=is_checked)

    _serving.serve(connection, recipe, open_copy)

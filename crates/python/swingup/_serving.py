"""The far end of a `Link`: one copy of an environment, in a worker process or a Ray actor."""

import pickle
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from swingup import _native, _randomness
from swingup._copies import Copy, Recipe


def serve(connection: Connection, recipe: Recipe, open_copy: Callable[[int], Copy]) -> None:
    """Answer a `Link` until it closes. The first reset opens the copy, given its seed."""
    server = _Server(recipe, open_copy)
    with connection, suppress(EOFError, ConnectionError):
        verb = None
        while verb != "close":
            message = connection.recv_bytes()
            try:
                verb, *arguments = pickle.loads(message)
                reply = pickle.dumps((server.answer(verb, *arguments), None))
            except Exception as error:
                reply = pickle.dumps((None, _picklable(error)))
            connection.send_bytes(reply)
    server.answer("close")


class _Server:
    def __init__(self, recipe: Recipe, open_copy: Callable[[int], Copy]) -> None:
        self.recipe, self.open_copy = recipe, open_copy
        self.copy: Copy | None = None

    def answer(self, verb: str, *arguments: Any) -> Any:
        if verb == "close":
            copy, self.copy = self.copy, None
            return copy.close() if copy else None
        if self.copy is None:
            self.copy = self.open_copy(arguments[0] or 0)
            self.instance = _native.Instance(self.copy, self.recipe.description)
        if verb == "access":
            return self.copy.access(*arguments)[0]
        if verb == "reset" and arguments[0] is not None:
            _randomness.seed_process(arguments[0])
        return getattr(self.instance, verb)(*arguments)


def _picklable(error: Exception) -> tuple[Exception, str]:
    """`error`, or a stand-in if it cannot cross processes, and its traceback."""
    text = "".join(traceback.format_exception(error))
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    return error, text

"""Copies that step in another process, each at the far end of a connection."""

import pickle
import random
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

from swingup._copies import Access, Recipe

# How long to wait for a reply before asking whether its sender is still there.
_POLL_SECONDS = 0.5
# A copy that is lost more often than this, with no step between, is itself the cause.
_MOST_LOSSES = 5

# A method of `_native.Instance` or `_serving._Server`, and its arguments.
Request = tuple[Any, ...]


class WorkerTraceback(Exception):
    """The cause of an exception that came from a worker process."""


class Host(Protocol):
    """The process that a copy lives in."""

    def connect(self, recipe: Recipe, is_checked: bool) -> Connection:
        """Start to `serve` a copy."""

    def is_lost(self) -> bool:
        """Whether it is known to be gone, which a connection does not always show."""

    def release(self) -> None:
        """One of its copies has been closed, or given up."""


class Pool(Protocol):
    """Where hosts come from."""

    def host(self) -> Host:
        """The one for a new copy."""

    def note_stepping(self) -> None:
        """All copies that were wanted for now are open."""

    def replace(self, host: Host) -> None:
        """Make up for a lost host, or raise."""


class Link:
    """One copy. The native module sends a request, and later receives the reply."""

    def __init__(
        self, pool: Pool, recipe: Recipe, siblings: list["Link"], is_checked: bool
    ) -> None:
        """`siblings` are the open links that `wait` looks at, which this one joins."""
        self.pool, self.recipe, self.siblings, self.is_checked = pool, recipe, siblings, is_checked
        self.is_awaited, self.is_ready, self.has_stepped = False, False, False
        self.losses_in_a_row = 0
        self.early_reply: tuple[Any, bool] | None = None
        self.seeds = random.Random(0)
        # The latest access that may have changed each name, for a copy that replaces this one.
        self.changes: dict[str, Access] = {}
        self._connect()
        siblings.append(self)

    def send(self, *request: Any) -> None:
        if request[0] == "reset" and request[1] is not None:
            self.seeds.seed(request[1])
        elif request[0] == "step" and not self.has_stepped:
            self.has_stepped = True
            self.pool.note_stepping()
        self._send(request)

    def receive(self) -> tuple[Any, bool]:
        """The reply, and whether the copy was lost. Its successor then gives a reset's reply."""
        if self.early_reply:
            reply, self.early_reply = self.early_reply, None
            return reply
        try:
            reply = self._receive()
        except (EOFError, ConnectionError):
            return self._replace(), True
        self.losses_in_a_row = 0
        return _unwrap(reply), False

    def ask(self, *request: Any) -> Any:
        """The reply to a request between steps, or nothing if the copy is lost."""
        if self.is_awaited:
            self.early_reply = self.receive()
        self._send(request)
        try:
            reply = self._receive()
        except (EOFError, ConnectionError):
            # The next step will find that out too.
            self.is_awaited = False
            return None
        finally:
            self.is_ready = self.early_reply is not None
        return _unwrap(reply)

    def access(self, access: Access) -> list[Any]:
        result = self.ask("access", access)
        if access.is_call or access.args:
            self.changes.pop(access.name, None)
            self.changes[access.name] = access
        return [result]

    def wait(self, seconds: float) -> None:
        """Sleep until any sibling has its reply, and set `is_ready` on all that do."""
        awaited = {link.connection: link for link in self.siblings if link.is_awaited}
        ready = set(wait(awaited, seconds))
        for connection, link in awaited.items():
            link.is_ready = connection in ready or link.host.is_lost()

    def close(self) -> None:
        self.siblings.remove(self)
        try:
            # A copy that hangs is not waited for.
            if self.is_awaited and self.connection.poll(_POLL_SECONDS):
                with suppress(EOFError, ConnectionError):
                    self._receive()
            if not self.is_awaited:
                self.ask("close")
        finally:
            self.connection.close()
            self.host.release()

    def _connect(self) -> None:
        while True:
            self.host = self.pool.host()
            try:
                self.connection = self.host.connect(self.recipe, self.is_checked)
                return
            except (EOFError, ConnectionError):
                self.pool.replace(self.host)

    def _send(self, request: Request) -> None:
        message = pickle.dumps(request)
        self.is_awaited, self.is_ready = True, False
        # A broken connection shows when the reply is due.
        with suppress(ConnectionError):
            self.connection.send_bytes(message)

    def _receive(self) -> Any:
        while not self.connection.poll(0 if self.host.is_lost() else _POLL_SECONDS):
            if self.host.is_lost():
                raise EOFError
        reply = self.connection.recv()
        self.is_awaited = False
        return reply

    def _replace(self) -> Any:
        """Open a new copy in place of the lost one, and give the reply to its reset."""
        while True:
            self.is_awaited = False
            self.pool.replace(self.host)
            self.losses_in_a_row += 1
            if self.losses_in_a_row > _MOST_LOSSES:
                raise ChildProcessError("the environment's process dies each time it is replaced")
            self.connection.close()
            self._connect()
            seed = self.seeds.randrange(2**31)
            requests: list[Request] = [("reset", seed)]
            if self.changes:
                # The first reset opens the copy, and the second starts an episode with the changes.
                requests += [("access", access) for access in self.changes.values()]
                requests.append(("reset", seed))
            for request in requests:
                self._send(request)
                try:
                    reply = self._receive()
                except (EOFError, ConnectionError):
                    break
                outcome = _unwrap(reply)
            else:
                return outcome


def _unwrap(reply: tuple[Any, Any]) -> Any:
    result, failure = reply
    if failure:
        error, text = failure
        raise error from WorkerTraceback(f"\n{text}")
    return result

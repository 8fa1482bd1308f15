"""Ray actors that host copies of an environment, several to an actor.

Ray places and watches the actors. Steps go over a connection of their own to each copy, since a
call through Ray costs many times as much, and copies must not wait for each other.
"""

import logging
import secrets
import socket
import threading
import time
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

import ray

from swingup import _links, _randomness, _serving
from swingup._copies import Copy, Recipe

_log = logging.getLogger("swingup")

# The least time that an actor gets to start, before those that are up take its copies.
_START_SECONDS = 10.0
# How often Ray is asked whether an actor is still there.
_HEARTBEAT_SECONDS = 0.5


class Cluster:
    """A `_links.Pool` with an actor for each free CPU, as long as copies are left to give it."""

    def __init__(self) -> None:
        if not ray.is_initialized():
            ray.init(address="auto")
        self.actors: list[_Actor] = []
        self.most_actors = 0
        self.start_seconds = _START_SECONDS

    def host(self) -> "_Actor":
        if not self.actors:
            self.most_actors = max(1, _free_cpus())
        while True:
            if all(actor.copies for actor in self.actors):
                # Copies may be asked for one by one, and their actors should still start together.
                more = min(max(1, len(self.actors)), self.most_actors - len(self.actors))
                self.actors += [_Actor(self) for _ in range(more)]
            actor = min(self.actors, key=lambda actor: actor.copies)
            if actor.is_up or self._has_started(actor):
                return actor

    def note_stepping(self) -> None:
        for actor in [actor for actor in self.actors if not actor.copies]:
            self.dismiss(actor)
        self.most_actors = len(self.actors)

    def replace(self, host: _links.Host) -> None:
        if isinstance(host, _Actor) and host in self.actors:
            _log.warning(
                "the Ray actor on %s was lost; its %d copies of the environment are being "
                "replaced, and their episodes are truncated",
                host.node,
                host.copies,
            )
            self.dismiss(host)

    def dismiss(self, actor: "_Actor") -> None:
        if actor in self.actors:
            self.actors.remove(actor)
            actor.is_gone = True
            if ray.is_initialized():
                ray.kill(actor.handle)

    def dismiss_all(self) -> None:
        """Ray takes a moment to count their CPUs as free, and the next run should find them so."""
        if not ray.is_initialized():
            return
        expected = _free_cpus() + len(self.actors)
        deadline = time.monotonic() + 4 * _HEARTBEAT_SECONDS
        for actor in list(self.actors):
            self.dismiss(actor)
        while _free_cpus() < expected and time.monotonic() < deadline:
            time.sleep(0.05)

    def _has_started(self, actor: "_Actor") -> bool:
        """Wait for `actor`, but only for so long if others could take its copies."""
        others, has_warned = sum(other.is_up for other in self.actors), False
        while not ray.wait([actor.heartbeat], timeout=_HEARTBEAT_SECONDS)[0]:
            is_late = time.monotonic() > actor.requested + self.start_seconds
            if others and (is_late or ray.cluster_resources().get("CPU", 0) <= others):
                self.dismiss(actor)
                self.most_actors = len(self.actors)
                _log.warning("Ray has no CPU for another actor, so the others take its copies")
                return False
            if is_late and not has_warned:
                has_warned = True
                _log.warning("waiting for a free CPU on the Ray cluster")
        actor.node, actor.is_up = ray.get(actor.heartbeat), True
        if len(self.actors) == 1:
            self.start_seconds = max(_START_SECONDS, 3 * (time.monotonic() - actor.requested))
        return True


class _Actor:
    """A `_links.Host`."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.copies, self.node = cluster, 0, ""
        self.is_up = self.is_gone = False
        self.handle = ray.remote(_Hosted).options(num_cpus=1).remote()
        self.heartbeat = self.handle.node.remote()
        self.requested = self.checked = time.monotonic()

    def connect(self, recipe: Recipe, is_checked: bool) -> Connection:
        key = secrets.token_bytes(32)
        try:
            address = ray.get(self.handle.listen.remote(key, recipe, is_checked))
        except ray.exceptions.RayActorError as error:
            if not self.copies:
                raise
            raise EOFError from error
        try:
            connection = _without_delay(Client(address, authkey=key))
        except OSError as error:
            raise RuntimeError(
                f"cannot reach the Ray actor at {address[0]}, port {address[1]}: {error}. Run the "
                "script on a node of the cluster, with no firewall between the nodes"
            ) from error
        self.copies += 1
        return connection

    def is_lost(self) -> bool:
        if not self.is_gone and time.monotonic() > self.checked + _HEARTBEAT_SECONDS:
            self.checked = time.monotonic()
            try:
                if ray.wait([self.heartbeat], timeout=0)[0]:
                    ray.get(self.heartbeat)
                    self.heartbeat = self.handle.node.remote()
            except ray.exceptions.RayError:
                self.is_gone = True
        return self.is_gone

    def release(self) -> None:
        self.copies -= 1
        if not any(actor.copies for actor in self.cluster.actors):
            self.cluster.dismiss_all()


class _Hosted:
    """What runs in an actor. Each copy has a thread, so one that waits holds up no other."""

    def __init__(self) -> None:
        self.opening, self.has_opened = threading.Lock(), False

    def node(self) -> Any:
        return ray.util.get_node_ip_address()

    def listen(self, key: bytes, recipe: Recipe, is_checked: bool) -> Any:
        """The address at which one holder of `key` will be served a new copy."""
        listener = Listener((self.node(), 0), authkey=key)
        address = listener.address

        def open_copy(seed: int) -> Copy:
            with self.opening:
                if not self.has_opened:
                    self.has_opened = True
                    _randomness.diverge_inherited(seed)
                _randomness.seed_process(seed)
                return Copy(recipe.make(), recipe, is_checked=is_checked)

        def serve() -> None:
            connection = None
            with listener:
                while connection is None:
                    with suppress(AuthenticationError, EOFError, OSError):
                        connection = listener.accept()
            _serving.serve(_without_delay(connection), recipe, open_copy)

        threading.Thread(target=serve, daemon=True).start()
        return address


def _free_cpus() -> int:
    return int(ray.available_resources().get("CPU", 0))


def _without_delay(connection: Connection) -> Connection:
    """Otherwise a large message would wait for the acknowledgement of its header."""
    with socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate:
        duplicate.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection

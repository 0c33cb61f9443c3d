# SPDX-License-Identifier: MIT
"""Memory for a loader's workers, which nobody has to size.

A buffer must fit one segment, and a segment is committed whole. So there is a pool for each of a
few sizes of segment, made by the first worker that needs it, and each pool grows as it is used.
"""

from __future__ import annotations

import errno
import os
import threading
import weakref
from collections.abc import Callable
from multiprocessing import reduction
from typing import Any, NamedTuple, TypeVar

from ._errors import DeniedError, Error, NoModuleError, NotFoundError, StaleError
from ._native import Buffer, new_key
from ._objects import Parcel, unpack
from ._pool import Pool
from ._serve import Server
from ._table import BufferTable

Result = TypeVar("Result")
# The process that has the loaders, and its HBUF_SERVER.
Name = tuple[int, str]

SEGMENTS = (16 << 20, 64 << 20, 256 << 20, 1 << 30)
MAX_SEGMENTS, MAX_SIZE = 1024, 256 << 30


class Tier(NamedTuple):
    pool: Pool
    # Parcels on their way. An entry goes with its worker, so a death strands nothing.
    parcels: BufferTable


def _needs_server() -> bool:
    try:
        Pool.create(size=4096).close()
    except (NoModuleError, DeniedError):
        if os.environ.get("HBUF_SERVER"):
            raise
        return True
    return False


def _close_all(fds: list[int]) -> None:
    for fd in fds:
        os.close(fd)


class Pools:
    """What the loaders of one process share. It lasts as long as any of them."""

    def __init__(self, name: Name) -> None:
        self.name, self.socket = name, name[1]
        if _needs_server():
            server = Server()
            self.socket = server.path
            weakref.finalize(self, server.stop)
        self._start([new_key() for _ in SEGMENTS])

    def _start(self, keys: list[int]) -> None:
        self.keys = keys
        self.tiers: dict[int, Tier] = {}
        self.level = 0
        weakref.finalize(self, _close_all, keys)

    def __getstate__(self) -> tuple[Name, str, list[Any]]:
        return self.name, self.socket, [reduction.DupFd(key) for key in self.keys]

    def __setstate__(self, state: tuple[Name, str, list[Any]]) -> None:
        self.name, self.socket, keys = state
        self._start([key.detach() for key in keys])

    def tier(self, level: int, create: bool) -> Tier:
        if level not in self.tiers:
            path, segment = f"/proc/self/fd/{self.keys[level]}", SEGMENTS[level]
            if create:
                memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
                most = min(-(-memory // segment), MAX_SEGMENTS, MAX_SIZE // segment) * segment
                pool = Pool.create(path, size=segment, max_size=most, server=self.socket)
            else:
                pool = Pool.open(path, server=self.socket)
            self.tiers[level] = Tier(pool, pool.buffer_table("parcels"))
        return self.tiers[level]

    def _suit(self, size: int) -> None:
        """With less than two to a segment, too much of each would be wasted."""
        while self.level < len(SEGMENTS) - 1 and size > SEGMENTS[self.level] // 2:
            self.level += 1

    def _climb(self, attempt: Callable[[Tier], Result]) -> Result:
        while True:
            try:
                return attempt(self.tier(self.level, True))
            except Error as error:
                if (error.errno not in (errno.EFBIG, errno.ENOSPC)
                        or self.level == len(SEGMENTS) - 1):
                    raise
            self.level += 1

    def alloc(self, size: int) -> Buffer:
        self._suit(size)
        return self._climb(lambda tier: tier.pool.alloc(size))

    def send(self, value: object) -> Ticket:
        """In a worker. The ticket turns into the value when the owner unpickles it."""
        def post(tier: Tier) -> int:
            return tier.parcels.insert(Parcel(tier.pool._native, value).pack(0))

        entry = self._climb(post)
        return Ticket(self.name, self.level, entry)


class Ticket(NamedTuple):
    name: Name
    level: int
    entry: int

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        return _claim, tuple(self)


_lock = threading.Lock()
_shared: weakref.WeakValueDictionary[Name, Pools] = weakref.WeakValueDictionary()


def _reset_lock() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_reset_lock)


def shared_pools() -> Pools:
    name = os.getpid(), os.environ.get("HBUF_SERVER", "")
    with _lock:
        pools = _shared[name] = _shared.get(name) or Pools(name)
        return pools


def _claim(name: Name, level: int, entry: int) -> Any:
    try:
        with _lock:
            parcels = _shared[name].tier(level, False).parcels
        message = parcels.lookup(entry)
        parcels.remove(entry)
    except (NotFoundError, StaleError):
        raise RuntimeError("DataLoader worker exited unexpectedly, and its batch with it") from None
    with message:
        return unpack(message)

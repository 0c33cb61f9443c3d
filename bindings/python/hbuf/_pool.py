# SPDX-License-Identifier: MIT
"""A pool's client."""

from __future__ import annotations

import errno
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _frame, _native
from ._batch import Batch
from ._channel import Channel
from ._closing import Closing
from ._errors import Error, FullError
from ._failure import is_failure
from ._frame import Plane
from ._native import Buffer
from ._passing import PassedKey, pass_key
from ._plain import plain_view
from ._ready import ready
from ._table import BufferTable, Table

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ._layout import Spec

KeyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# A client has one event for space, so a task that waits may find that another took it.
SPACE_RETRY_SECONDS = 0.1

os.register_at_fork(before=functools.partial(_native.announce_fork, True),
                    after_in_parent=functools.partial(_native.announce_fork, False))


class PoolStats(NamedTuple):
    """How a pool is used. Sizes are in bytes, and "own" means this client's."""

    committed: int
    max_size: int
    used: int
    cached: int
    high_water: int
    buffers: int
    handles: int
    clients: int
    dead_clients: int
    own_quota: int
    own_used: int
    own_buffers: int
    own_refs: int


def _settings(params: Mapping[str, int | str | None]) -> str:
    """The library's text form of a pool's parameters."""
    settings = []
    for name, value in params.items():
        if value is None:
            continue
        text = f"{value:o}" if name == "key_mode" and isinstance(value, int) else str(value)
        if "=" in name + text:
            raise ValueError(f"{text!r} is not one value for {name!r}")
        settings.append(f"{name}={text}")
    return ",".join(settings)


def _encoded(path: KeyPath | None) -> bytes | None:
    return None if path is None else os.fsencode(path)


def _open(path: KeyPath | None, flags: int, settings: str = "", memory_fd: int = 0,
          timeout: float | None = 0, server: KeyPath | None = None) -> _native.Client:
    try:
        return _native.open_path(_encoded(server), _encoded(path), flags, settings, memory_fd,
                                 timeout)
    except Error as error:
        if error.errno == errno.ECONNREFUSED:
            path = server or os.environ.get("HBUF_SERVER")
        if path is not None:
            # Python prints a colon and the name after the sentence.
            error.strerror = error.strerror.removesuffix(".")
            error.filename = os.fspath(path)
        raise


def _refuse_size_as_path(path: object) -> None:
    if isinstance(path, int):
        raise TypeError(f"the first argument is a key file's path: write size={path}")
    if isinstance(path, str) and path.isascii() and _native.is_size(path):
        raise ValueError(f"the first argument is a key file's path: write size={path!r}, or "
                         f"{'./' + path!r} for a file of that name")


def _table_flags(create: bool, exclusive: bool) -> int:
    return (_native.CREATE if create else 0) | (_native.EXCL if exclusive else 0)


def _access(readonly: bool) -> int:
    return _native.RDONLY if readonly else 0


class Pool(Closing[_native.Client]):
    """One client of a pool. Closing it closes its ends and tables, but not its buffers."""

    @classmethod
    def create(cls, path: KeyPath | None = None, *, size: int | str | None = None,
               exclusive: bool = False, memory_fd: int = 0, server: KeyPath | None = None,
               **params: int | str | None) -> Pool:
        """Create the pool that a key file names, or join it. With no path, it has no name.

        The params are those of struct hbuf_pool_params, such as max_size="1G" or key_mode=0o660.
        The server is a socket to use instead of HBUF_SERVER's, or "" for the module.
        """
        if size is None:
            _refuse_size_as_path(path)
        return cls(_open(path, _native.CREATE | (_native.EXCL if exclusive else 0),
                         _settings({"size": size, **params}), memory_fd, server=server))

    @classmethod
    def open(cls, path: KeyPath, *, readonly: bool = False, timeout: float | None = 0,
             server: KeyPath | None = None) -> Pool:
        """Join a pool, waiting up to timeout for someone to create it."""
        return cls(_open(path, _access(readonly), timeout=timeout, server=server))

    @classmethod
    def embedded(cls, *, size: int | str | None = None, **params: int | str | None) -> Pool:
        """Create a pool for this process's threads, which needs no kernel module."""
        return cls(_open(None, _native.CREATE | _native.EMBEDDED,
                         _settings({"size": size, **params})))

    @classmethod
    def from_key_fd(cls, key_fd: int, *, readonly: bool = False) -> Pool:
        """Join a pool by an open key file, which stays the caller's."""
        return cls(_native.open_fd(key_fd, readonly))

    def key_fd(self) -> int:
        """The key file's descriptor, which stays the pool's."""
        return self._native.key_fd()

    def dup(self, *, readonly: bool = False) -> Pool:
        """Another, independent client of this pool."""
        return Pool(self._native.dup(_access(readonly)))

    @property
    def readonly(self) -> bool:
        return self._native.is_readonly()

    def alloc(self, size: int | str, *, zero: bool = False, align: int | str = 0, type: int = 0,
              timeout: float | None = 0) -> Buffer:
        """A buffer with whatever was there before. With no timeout given, FullError is at once."""
        return self._native.alloc(size, _native.ALLOC_ZERO if zero else 0, type, align, timeout)

    async def alloc_async(self, size: int | str, *, zero: bool = False, align: int | str = 0,
                          type: int = 0) -> Buffer:
        """alloc() for asyncio, which waits for space."""
        flags = _native.ALLOC_NOTIFY | (_native.ALLOC_ZERO if zero else 0)
        while True:
            fd = self._native.fd()
            try:
                return self._native.alloc(size, flags, type, align, 0)
            except FullError:
                pass
            await ready(fd, at_most=SPACE_RETRY_SECONDS)
            self._native.clear_event()

    def copy(self, data: Any, *, timeout: float | None = 0) -> Buffer:
        """A buffer with a copy of a bytes-like object, in C order."""
        view = plain_view(data)
        buffer = self.alloc(view.nbytes, timeout=timeout)
        buffer[:] = view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()
        return buffer

    def get(self, handle: int) -> Buffer:
        """The buffer that Buffer.publish() gave this handle, in any client."""
        return self._native.get(handle)

    def import_fd(self, fd: int, *, readers: bool = False) -> Buffer:
        """An empty buffer that stands for another driver's dma-buf or sync_file.

        The descriptor stays the caller's. With readers, read-only clients may export a dma-buf.
        """
        return self._native.import_fd(fd, readers)

    def frame(self, fourcc: str, width: int, height: int, planes: Sequence[Plane], *,
              modifier: int = 0, captured: int | None = None, pts: int | None = None,
              dts: int | None = None, duration: int | None = None, fence: Buffer | None = None,
              user: bytes = b"", user_type: int = 0, timeout: float | None = 0) -> Buffer:
        """A message that describes a picture and keeps its buffers. Frame() reads it."""
        header = _frame.header(fourcc, width, height, modifier, (captured, pts, dts, duration),
                               user_type)
        return self._native.write_frame(
            header, [(plane.buffer, plane.offset, plane.size, plane.stride) for plane in planes],
            fence, bytes(memoryview(user)), timeout)

    def batch(self, spec: Spec, *, zero: bool = False, timeout: float | None = 0) -> Batch:
        """A batch to fill in place. The spec maps each name to a shape and a dtype."""
        from . import _layout

        layout = _layout.plan(spec)
        return _new_batch(self.alloc(layout.size, zero=zero, timeout=timeout), layout.header)

    async def batch_async(self, spec: Spec, *, zero: bool = False) -> Batch:
        """batch() for asyncio, which waits for space."""
        from . import _layout

        layout = _layout.plan(spec)
        return _new_batch(await self.alloc_async(layout.size, zero=zero), layout.header)

    def copy_batch(self, arrays: Mapping[str, ArrayLike], *, timeout: float | None = 0) -> Batch:
        """A batch with copies of arrays that exist already."""
        from . import _layout

        sources = {name: _layout.source(name, array) for name, array in arrays.items()}
        batch = self.batch({name: (array.shape, array.dtype) for name, array in sources.items()},
                           timeout=timeout)
        for name, array in sources.items():
            batch[name][...] = array
        return batch

    def channel(self, name: str, *, depth: int = 0, senders: int = 0, redeliver: bool = False,
                retries: int = 0, broadcast: bool = False, drop: bool = False, history: int = 0,
                max_queues: int = 0, max_held: int = 0, readers_block: bool = False,
                readers_send: bool = False, fast: bool = False,
                type: str | None = None) -> Channel:
        """Name a channel, which its first end creates. With no parameters, it may have any.

        With a type, such as "acme.Box/2", its ends raise WrongTypeError if it carries another.
        """
        flags = ((_native.CHAN_REDELIVER if redeliver else 0)
                 | (_native.CHAN_BROADCAST if broadcast else 0)
                 | (_native.CHAN_DROP if drop else 0)
                 | (_native.CHAN_READERS_BLOCK if readers_block else 0)
                 | (_native.CHAN_READERS_SEND if readers_send else 0)
                 | (_native.CHAN_FAST if fast else 0))
        return Channel(self, name, (flags, depth, senders, retries, max_queues, max_held, history),
                       type)

    def table(self, name: str, *, create: bool = True, exclusive: bool = False,
              max_entries: int = 0) -> Table:
        """Open a table of numbers that all clients share."""
        return Table(self._native.open_table(name, _table_flags(create, exclusive), False,
                                             max_entries))

    def buffer_table(self, name: str, *, create: bool = True, exclusive: bool = False,
                     max_entries: int = 0) -> BufferTable:
        """Open a table of buffers that all clients share."""
        return BufferTable(self._native.open_table(name, _table_flags(create, exclusive), True,
                                                   max_entries), self._native)

    def unlink_table(self, name: str) -> None:
        self._native.unlink_table(name)

    def stats(self) -> PoolStats:
        return PoolStats(*self._native.stat())

    def grow(self, size: int | str) -> None:
        """Commit memory now, until the pool has at least this much."""
        self._native.grow(size)

    def trim(self) -> int:
        """Give back free segments, and return how many."""
        return self._native.trim()

    def set_quota(self, size: int | str) -> None:
        """Limit what this client may have allocated; 0 restores the pool's own quota."""
        self._native.set_quota(size)

    def __exit__(self, kind: object = None, exception: object = None, *rest: object) -> None:
        if is_failure(exception):
            self._native.abort()  # The senders that are still open.
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Pool], tuple[object, bool]]:
        """Unpickling makes a new client: by the key's path, or else by its descriptor."""
        try:
            return _from_text, (self._native.text(), self.readonly)
        except Error as error:
            if error.errno != errno.EOPNOTSUPP:
                raise
        try:
            key_fd = self.key_fd()
        except Error:
            raise TypeError("an embedded pool, or a read-only dup() of a pool with no name, "
                            "cannot go to another process") from None
        return _from_passed_fd, (pass_key(key_fd, self.readonly), self.readonly)


def _new_batch(buffer: Buffer, header: bytes) -> Batch:
    buffer[:len(header)] = header
    return Batch(buffer)


def _from_text(text: bytes, readonly: bool) -> Pool:
    return Pool(_native.open_text(text, _access(readonly)))


def _from_passed_fd(passed: PassedKey, readonly: bool) -> Pool:
    key_fd = passed.detach()
    try:
        return Pool.from_key_fd(key_fd, readonly=readonly)
    finally:
        os.close(key_fd)

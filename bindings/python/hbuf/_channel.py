# SPDX-License-Identifier: MIT
"""Channels and their ends."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _native
from ._batch import Batch
from ._call import Caller
from ._end import End, buffer_of
from ._errors import FullError, WouldBlockError
from ._failure import drops_uncaught_exception, is_failure
from ._frame import Frame
from ._native import Buffer
from ._objects import Parcel, pauses, unpack
from ._ready import ready

if TYPE_CHECKING:
    from ._pool import Pool


class Sender(End):
    """A channel's sending end. An exception that ends its with block aborts it."""

    def abort(self) -> None:
        """Close it as if this process had died, so that the stream does not look complete.

        What was sent still arrives. Then a receiver with crashes=True gets SenderDiedError.
        """
        self._native.abort()

    def __exit__(self, kind: object = None, exception: object = None, *rest: object) -> None:
        if is_failure(exception):
            self.abort()
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_native") and drops_uncaught_exception(sys._getframe().f_back):
            self.abort()

    def send(self, message: Buffer | Batch, tag: int = 0, *, length: int | str | None = None,
             keep: bool = False, timeout: float | None = None) -> None:
        """Send a buffer, or its first length bytes, and close it unless keep is set.

        If this fails, the caller still has the buffer.
        """
        self._native.send((buffer_of(message), tag, length, keep), timeout)
        if not keep:
            message.close()

    async def send_async(self, message: Buffer | Batch, tag: int = 0, *,
                         length: int | str | None = None, keep: bool = False) -> None:
        """send() for asyncio. If it is cancelled, nothing was sent."""
        while True:
            fd = self.fileno()
            try:
                return self.send(message, tag, length=length, keep=keep, timeout=0)
            except WouldBlockError:
                pass
            await ready(fd, writing=True)

    def send_object(self, value: object, *, timeout: float | None = None) -> None:
        """Send anything that pickle can, for Receiver.recv_object().

        Arrays, tensors, Buffers and Batches that are in the pool are shared with the receiver, and
        others are copied once. The timeout covers waiting for space and for room in the queue.
        """
        start = time.monotonic()
        with Parcel(self._native.client(), value).pack(timeout) as message:
            if timeout:
                timeout = max(timeout - (time.monotonic() - start), 1e-6)
            self.send(message, timeout=timeout)

    async def send_object_async(self, value: object) -> None:
        """send_object() for asyncio. If it is cancelled, nothing was sent."""
        import asyncio

        parcel = Parcel(self._native.client(), value)
        for pause in pauses():
            try:
                message = parcel.pack(0)
                break
            except FullError:
                await asyncio.sleep(pause)
        with message:
            await self.send_async(message)

    def flush(self, timeout: float | None = None) -> None:
        """Wait until all that this end has sent has been received."""
        self._native.flush(timeout)

    def wait_receivers(self, count: int = 1, timeout: float | None = None) -> None:
        """Wait until there are count receivers; with 0, until the last has gone."""
        self._native.wait_receivers(count, timeout)


def _load(message: Buffer) -> Any:
    with message:
        return unpack(message)


class Receiver(End):
    """A channel's receiving end. Iterating over it gives each message until the stream ends."""

    def recv(self, timeout: float | None = None) -> Buffer:
        """Receive a message, or raise EOFError at the end of the stream."""
        buffer = self._native.recv(timeout)
        if buffer is None:
            raise EOFError("every sender has gone, and the queue is empty")
        return buffer

    async def recv_async(self) -> Buffer:
        """recv() for asyncio. If it is cancelled, nothing was received."""
        while True:
            fd = self.fileno()
            try:
                return self.recv(0)
            except WouldBlockError:
                pass
            await ready(fd)

    def recv_object(self, timeout: float | None = None) -> Any:
        """Receive what send_object() sent. Its arrays lie in the pool.

        This unpickles, so any client that can write to the pool can run code in this process.
        """
        return _load(self.recv(timeout))

    async def recv_object_async(self) -> Any:
        """recv_object() for asyncio. If it is cancelled, nothing was received."""
        return _load(await self.recv_async())

    def objects(self) -> Iterator[Any]:
        """Each message as by recv_object(). The iterator can go on after an error in one."""
        return map(_load, self)

    def batches(self) -> Iterator[Batch]:
        """Each message as a Batch. The iterator can go on after a BatchError."""
        return map(Batch, self)

    def frames(self) -> Iterator[Frame]:
        """Each message as a Frame. The iterator can go on after a FrameError."""
        return map(Frame, self)

    def reply(self, request: Buffer | Batch, reply: Buffer | Batch, tag: int = 0, *,
              length: int | str | None = None, keep: bool = False) -> None:
        """Answer a request from a Caller, and close it. The reply may be the request itself.

        This never waits, and succeeds even if the caller has gone. The rest is as for send().
        """
        self._native.reply(buffer_of(request), (buffer_of(reply), tag, length, keep))
        if not keep:
            reply.close()
        if buffer_of(request) is not buffer_of(reply):
            request.close()

    # Not generators, whose frames would keep the last message while they wait for the next.
    def __iter__(self) -> Receiver:
        return self

    def __next__(self) -> Buffer:
        buffer = self._native.recv(None)
        if buffer is None:
            raise StopIteration
        return buffer

    def __aiter__(self) -> Receiver:
        return self

    async def __anext__(self) -> Buffer:
        try:
            return await self.recv_async()
        except EOFError:
            raise StopAsyncIteration from None


def _end_flags(stay: bool, crashes: bool) -> int:
    return (_native.STAY if stay else 0) | (_native.CRASHES if crashes else 0)


class Channel:
    """A channel's name and parameters, from Pool.channel(). It can go to another process."""

    type: str | None = None  # For an older release's pickles.

    def __init__(self, pool: Pool, name: str, params: tuple[int, ...],
                 type: str | None = None) -> None:
        self.pool = pool
        self.name = name
        self.type = type
        self._params = params

    def _open(self, flags: int) -> _native.End:
        return self.pool._native.open_end(self.name, self.type, flags, any(self._params),
                                          self._params)

    def sender(self, *, stay: bool = False) -> Sender:
        """Open a sending end. With stay, it goes on queueing when the receivers have gone."""
        return Sender(self._open(_native.SEND | _end_flags(stay, False)))

    def caller(self, *, stay: bool = False) -> Caller:
        """Open a calling end. With stay, its calls wait for a receiver to come."""
        return Caller(functools.partial(self._open, _native.CALL | _end_flags(stay, False)))

    def receiver(self, *, stay: bool = False, crashes: bool = False) -> Receiver:
        """Join the shared queue, each of whose messages goes to one receiver.

        With stay, the stream never ends. With crashes, SenderDiedError reports a sender's death
        or abort.
        """
        return Receiver(self._open(_native.RECV | _end_flags(stay, crashes)))

    def subscribe(self, queue: str | None = None, *, block: bool = False, depth: int = 0,
                  retries: int = 0, replay: int = 0, stay: bool = False,
                  crashes: bool = False) -> Receiver:
        """Open a queue that gets every message, and when full drops its oldest unless block is set.

        A queue with a name outlasts its receivers. This does not set the channel's parameters.
        """
        params = (_native.QUEUE_BLOCK if block else 0, depth, retries, replay)
        return Receiver(self.pool._native.subscribe(
            self.name, self.type, queue, _end_flags(stay, crashes), any(params), params))

    def unlink(self, queue: str | None = None) -> None:
        """Remove the channel, or one named queue, with the messages that wait."""
        self.pool._native.unlink_channel(self.name, queue)

# SPDX-License-Identifier: MIT
"""The end that sends requests and gets their replies."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _native
from ._batch import Batch
from ._end import End, buffer_of
from ._errors import Error, WouldBlockError
from ._native import Buffer

if TYPE_CHECKING:
    import asyncio


class LoopCalls:
    """One event loop's calls. They have an end to themselves, so that one reader collects all."""

    def __init__(self, end: _native.End) -> None:
        self.end = end
        self.fd = -1
        self.waiting: dict[int, asyncio.Future[Buffer | Error]] = {}

    def collect(self) -> None:
        try:
            while True:
                call, outcome = self.end.finish_call(0, 0)
                if not self.waiting[call].done():
                    self.waiting[call].set_result(outcome)
        except WouldBlockError:
            pass
        except Error as error:
            for future in self.waiting.values():
                if not future.done():
                    future.set_result(error)

    async def outcome(self, loop: asyncio.AbstractEventLoop, call: int) -> Buffer | Error:
        try:
            if not self.waiting:
                # A loop must not have the descriptor closed while it watches it.
                self.fd = os.dup(self.end.fd())
                loop.add_reader(self.fd, self.collect)
            self.waiting[call] = loop.create_future()
            return await self.waiting[call]
        except BaseException:
            self.end.cancel_call(call)
            raise
        finally:
            if self.waiting.pop(call, None) and not self.waiting:
                loop.remove_reader(self.fd)
                os.close(self.fd)


def _reply(outcome: Buffer | Error) -> Buffer:
    if isinstance(outcome, Error):
        raise outcome
    return outcome


class Caller(End):
    """A channel's calling end. Threads and tasks can share it. Closing it cancels their calls."""

    def __init__(self, open_end: Callable[[], _native.End]) -> None:
        super().__init__(open_end())
        self._open_end = open_end
        self._loops: weakref.WeakKeyDictionary[object, LoopCalls] = weakref.WeakKeyDictionary()

    def close(self) -> None:
        super().close()
        for calls in list(self._loops.values()):
            calls.end.close()

    def call(self, request: Buffer | Batch, tag: int = 0, *, length: int | str | None = None,
             keep: bool = False, timeout: float | None = None) -> Buffer:
        """Send a request as Sender.send() does, and return what Receiver.reply() answers.

        A call that times out or is interrupted is cancelled, and its reply freed.
        """
        call = _start(self._native, request, tag, length, keep)
        try:
            return _reply(self._native.finish_call(call, timeout)[1])
        except BaseException:
            self._native.cancel_call(call)
            raise

    async def call_async(self, request: Buffer | Batch, tag: int = 0, *,
                         length: int | str | None = None, keep: bool = False) -> Buffer:
        """call() for asyncio. Cancelling the task cancels the call."""
        import asyncio

        loop = asyncio.get_running_loop()
        self.fileno()  # Fails if this end is closed, or has no descriptor.
        if loop not in self._loops:
            self._loops[loop] = LoopCalls(self._open_end())
        calls = self._loops[loop]
        return _reply(await calls.outcome(loop, _start(calls.end, request, tag, length, keep)))


def _start(end: _native.End, request: Buffer | Batch, tag: int, length: int | str | None,
           keep: bool) -> int:
    call = end.start_call((buffer_of(request), tag, length, keep))
    if not keep:
        request.close()
    return call

# SPDX-License-Identifier: MIT
"""An Executor's worker process. Each task is a call, whose reply's tag says how it went."""

from __future__ import annotations

import contextlib
import errno
import multiprocessing
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import Any

from ._channel import Channel, Receiver
from ._errors import Error, FullError, NoServerError, TimedOutError, WouldBlockError
from ._native import Buffer
from ._objects import Parcel, unpack

# A result; an exception and its traceback; and a failure to send either, written over the request.
RETURNED, RAISED, UNSENT = range(3)
# The least length of a request, which has room for that.
NOTE_SIZE = 512
KEPT_RESULTS = " A result takes room for as long as its future is kept."


def _raised(channel: Channel, error: BaseException) -> Parcel:
    text = "".join(traceback.format_exception(error))
    try:
        return Parcel(channel.pool._native, (error, text))
    except Exception as other:
        return Parcel(channel.pool._native, (RuntimeError(f"{error!r}, which cannot be pickled: "
                                                          f"{other}"), text))


def _run(channel: Channel, request: Buffer) -> tuple[int, Parcel]:
    try:
        function, args, keywords = unpack(request)
        return RETURNED, Parcel(channel.pool._native, function(*args, **keywords))
    except BaseException as error:
        return RAISED, _raised(channel, error)


def _answer(channel: Channel, tasks: Receiver, request: Buffer, patience: float | None) -> bool:
    """Whether the pool had room."""
    tag, parcel = _run(channel, request)
    full = False
    try:
        reply = parcel.pack(patience)
    except Error as error:
        full = isinstance(error, (FullError, TimedOutError))
        note = (f"{errno.ETIMEDOUT if full else error.errno} The task's result could not be sent. "
                f"{error.strerror}{KEPT_RESULTS if full else ''}")
        request[:NOTE_SIZE] = note.encode()[:NOTE_SIZE].ljust(NOTE_SIZE)
        tag, reply = UNSENT, request
    del parcel
    tasks.reply(request, reply, tag)
    return not full


def work(channel: Channel, manager: Connection, patience: float | None,
         initializer: Callable[..., object] | None, initargs: tuple[Any, ...]) -> None:
    """Tells the manager once it is ready, and ends when that says so or dies."""
    parent = multiprocessing.parent_process()
    assert parent
    if initializer:
        initializer(*initargs)
    with contextlib.suppress(KeyboardInterrupt, NoServerError):
        tasks, had_room = channel.receiver(stay=True), True
        manager.send_bytes(b"")
        while wait([tasks.fileno(), manager, parent.sentinel]) == [tasks.fileno()]:
            try:
                request = tasks.recv(0)
            except WouldBlockError:
                continue
            # Or each task that is left would wait its turn to fail.
            had_room = _answer(channel, tasks, request, patience if had_room else 0)

# SPDX-License-Identifier: MIT
"""A concurrent.futures executor whose arguments and results go through a pool."""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import errno
import multiprocessing
import multiprocessing.util
import os
import socket
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from multiprocessing.connection import Connection, wait
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from . import _worker
from ._channel import Channel
from ._errors import Error, FullError, ReceiverDiedError, TimedOutError, WouldBlockError, make_error
from ._forking import borrowing
from ._native import Buffer
from ._objects import Parcel, unpack
from ._pool import Pool

Result = TypeVar("Result")
# Between attempts to find room for a task's arguments.
RETRY_SECONDS = 0.01
# Between looks for a dead worker whose sentinel a child of its own keeps open.
CHECK_SECONDS = 0.5


class RemoteTraceback(Exception):
    """The cause of a task's exception, which shows where the worker raised it."""


def _result(outcome: Buffer | Error) -> tuple[Any, BaseException | None]:
    if isinstance(outcome, ReceiverDiedError):
        return None, ReceiverDiedError(errno.EOWNERDEAD, "The worker died during this task, and "
                                       "may have done part of it. Another takes its place.")
    if isinstance(outcome, Error):
        return None, outcome
    with outcome:
        if outcome.tag == _worker.UNSENT:
            number, sentence = bytes(outcome[:_worker.NOTE_SIZE]).rstrip().split(b" ", 1)
            return None, make_error(int(number), sentence)
        try:
            value = unpack(outcome)
        except BaseException as error:
            return None, error
        if outcome.tag == _worker.RETURNED:
            return value, None
    value[0].__cause__ = RemoteTraceback("\n" + value[1].rstrip())
    return None, value[0]


class Manager:
    """The thread that starts tasks, collects their results and replaces dead workers.

    Other threads touch only waiting, refusal and waker, and add to the first under lock.
    """

    def __init__(self, channel: Channel, count: int, context: Any, patience: float | None,
                 *setup: Any) -> None:
        self.channel, self.count, self.context = channel, count, context
        self.patience, self.setup = patience, setup
        self.lock = threading.RLock()
        self.waiting: collections.deque[tuple[Future[Any], Parcel]] = collections.deque()
        self.refusal: Exception | None = None
        self.running: dict[int, Future[Any]] = {}
        self.full_since: float | None = None
        self.workers: dict[BaseProcess, Connection] = {}
        self.caller = channel.caller(stay=True)
        self.fd = self.caller.fileno()
        self.waker, self.woken = socket.socketpair()
        self.waker.setblocking(False)
        self.owner = os.getpid()
        try:
            for _ in range(count):
                self.start_worker()
        except BaseException:
            self.end_workers()
            raise
        # This comes before multiprocessing waits for its children, in any kind of process.
        self.at_exit = multiprocessing.util.Finalize(None, self.stop, (True,), exitpriority=100)
        self.thread = threading.Thread(target=self.run, name="hbuf executor", daemon=True)
        self.thread.start()

    def start_worker(self) -> None:
        ours, theirs = self.context.Pipe()
        worker = self.context.Process(target=_worker.work,
                                      args=(self.channel, theirs, self.patience, *self.setup))
        with theirs, borrowing():
            worker.start()
        self.workers[worker] = ours

    def wake(self) -> None:
        with self.lock, contextlib.suppress(OSError):
            self.waker.send(b"!")

    def add(self, future: Future[Any], parcel: Parcel) -> None:
        with self.lock:
            self.check()
            self.waiting.append((future, parcel))
        self.wake()

    def check(self) -> None:
        if self.owner != os.getpid():
            raise RuntimeError("an executor belongs to the process that made it")
        if self.refusal:
            raise type(self.refusal)(*self.refusal.args)

    def stop(self, wait: bool = False, cancel: bool = False) -> None:
        if self.owner != os.getpid():
            return
        with self.lock:
            self.refusal = self.refusal or RuntimeError("cannot submit a task after shutdown")
            cancelled = [future for future, _ in self.waiting.copy()] if cancel else []
        for future in cancelled:
            future.cancel()
        self.wake()
        if wait and threading.current_thread() is not self.thread:
            self.thread.join()

    def start_next(self) -> bool:
        """False if the task has to wait for room. Its arguments are copied only now."""
        future, parcel = self.waiting[0]
        if future.running() or future.set_running_or_notify_cancel():
            try:
                call = self.caller._native.start_call((parcel.pack(0), 0, None, False))
                self.running[call], self.full_since = future, None
            except FullError as error:
                self.full_since = self.full_since or time.monotonic()
                if self.patience is None or time.monotonic() < self.full_since + self.patience:
                    return False
                future.set_exception(TimedOutError(
                    errno.ETIMEDOUT, f"The task's arguments could not be sent. {error.strerror}"
                    + _worker.KEPT_RESULTS))
            except Exception as error:
                future.set_exception(error.with_traceback(None))
        self.waiting.popleft()
        return True

    def collect_next(self) -> bool:
        try:
            call, outcome = self.caller._native.finish_call(0, 0)
        except WouldBlockError:
            return False
        value, error = _result(outcome)
        future = self.running.pop(call)
        if error is not None:
            future.set_exception(error)
        else:
            future.set_result(value)
        return True

    def replace(self, worker: BaseProcess) -> None:
        worker.join()
        with self.workers.pop(worker) as pipe:
            try:
                was_ready = pipe.poll() and pipe.recv_bytes() == b""
            except (EOFError, OSError):
                was_ready = False
        if not was_ready:
            raise BrokenExecutor(f"a worker ended with status {worker.exitcode} before it was "
                                 "ready: see its output, and check the initializer")
        self.start_worker()

    def serve(self) -> None:
        while not self.refusal or self.waiting or self.running:
            ready = wait([self.fd, self.woken, *(worker.sentinel for worker in self.workers)],
                         RETRY_SECONDS if self.waiting and self.full_since else
                         CHECK_SECONDS if self.running else None)
            if self.woken in ready:
                self.woken.recv(4096)
            while self.running and self.collect_next():
                pass
            if not self.running and self.fd in ready:
                self.caller.stats()  # Raises if the pool is closed, or its server has gone.
            for worker in list(self.workers):
                if worker.sentinel in ready or not worker.is_alive():
                    self.replace(worker)
            # One more than there are workers, so that none need wait for us.
            while self.waiting and len(self.running) <= self.count and self.start_next():
                pass

    def end_workers(self, kill: bool = False) -> None:
        self.caller.close()
        for worker, pipe in self.workers.items():
            with contextlib.suppress(OSError):
                pipe.send_bytes(b"")
            if kill:
                worker.kill()
        for worker, pipe in self.workers.items():
            worker.join()
            pipe.close()
        self.workers.clear()
        with self.lock:
            self.waker.close()
        self.woken.close()
        self.channel.pool.close()

    def fail(self, cause: BaseException) -> None:
        with self.lock:
            self.refusal = BrokenExecutor(str(cause))
        futures = [*self.running.values(), *(future for future, _ in self.waiting)]
        self.running.clear()
        self.waiting.clear()
        for future in futures:
            if future.running() or future.set_running_or_notify_cancel():
                future.set_exception(BrokenExecutor(str(cause)))

    def run(self) -> None:
        try:
            self.serve()
        except BaseException as error:
            self.fail(error)
        self.end_workers(kill=isinstance(self.refusal, BrokenExecutor))
        self.at_exit.cancel()


class Executor(concurrent.futures.Executor):
    """A ProcessPoolExecutor whose arguments and results travel as by Sender.send_object().

    A worker's death fails only its own task, with ReceiverDiedError, and it is replaced. If the
    pool has no room for a task's arguments or result for space_timeout seconds, the task fails
    with TimedOutError.
    """

    def __init__(self, pool: Pool, max_workers: int | None = None,
                 mp_context: BaseContext | None = None,
                 initializer: Callable[..., object] | None = None,
                 initargs: tuple[Any, ...] = (), *, space_timeout: float | None = 30) -> None:
        if not isinstance(pool, Pool):
            raise TypeError(f"the first argument is a Pool, not {type(pool).__name__}")
        if max_workers is not None and max_workers < 1:
            raise ValueError("max_workers must be at least 1")
        if space_timeout is not None and not space_timeout >= 0:
            raise ValueError(f"space_timeout is None or at least 0, not {space_timeout}")
        # A client of its own lets the tasks finish even if the caller closes the pool.
        channel = pool.dup().channel(f"executor-{os.getpid()}-{os.urandom(4).hex()}")
        self._manager = Manager(channel, max_workers or len(os.sched_getaffinity(0)),
                                mp_context or multiprocessing.get_context(), space_timeout,
                                initializer, initargs)
        weakref.finalize(self, self._manager.stop)

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        """Queue a task. Its buffers can be closed at once, but leave its arrays unchanged.

        An array that is not in the pool is copied only when a worker is nearly free.
        """
        future: Future[Result] = Future()
        self._manager.check()
        try:
            parcel = Parcel(self._manager.channel.pool._native, (fn, args, kwargs),
                            _worker.NOTE_SIZE)
        except Exception as error:
            future.set_exception(error)
        else:
            self._manager.add(future, parcel)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._manager.stop(wait, cancel_futures)

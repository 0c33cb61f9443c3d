# SPDX-License-Identifier: MIT
"""What the tests share. HBUF_BACKEND is "embedded" or "shared"."""

import os
import sys
import threading
import time
import traceback
import unittest
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import hbuf

EMBEDDED = os.environ["HBUF_BACKEND"] == "embedded"
MIB = 1 << 20
# For what must happen. Only a broken test waits this long.
PATIENCE = 120

Result = TypeVar("Result")

# No thread loses the GIL unless it gives it up, which until_waiting() relies on.
sys.setswitchinterval(PATIENCE)


class PoolTest(unittest.TestCase):
    """Gives each test a pool of 4 MiB, and both ends of a channel of depth 2."""

    def setUp(self) -> None:
        self.pool = self.new_pool(size="4M")
        self.channel = self.pool.channel("test", depth=2)
        self.tx = self.channel.sender()
        self.rx = self.channel.receiver()

    def new_pool(self, **params: Any) -> hbuf.Pool:
        pool = hbuf.Pool.embedded(**params) if EMBEDDED else hbuf.Pool.create(**params)
        return self.enterContext(pool)

    def assert_buffers(self, count: int) -> None:
        self.assertEqual(self.pool.stats().buffers, count)

    def fill_queue(self) -> None:
        for tag in range(2):
            self.tx.send(self.pool.alloc(1), tag)

    def scribble(self) -> None:
        """Overwrites all the memory that is free."""
        taken = []
        for size in (MIB, 64 << 10, 4096):
            try:
                while True:
                    taken.append(self.pool.copy(b"\xee" * size))
            except hbuf.FullError:
                pass

    def assert_child_passed(self, pid: int) -> None:
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 0)


def until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never came true")
        time.sleep(0.002)


def until_waiting(thread: threading.Thread) -> None:
    """Returns once a thread is asleep in a call of the extension's that has released the GIL."""
    def waiting() -> bool:
        frame = sys._current_frames().get(thread.ident or 0)
        if not frame or frame.f_globals["__package__"] != "hbuf":
            return False
        with open(f"/proc/self/task/{thread.native_id}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "S"

    until(waiting)


def in_thread(function: Callable[..., Result], *args: Any,
              **kwargs: Any) -> tuple[threading.Thread, Future[Result]]:
    """Starts a call, and returns its thread and its future."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread, future


def blocked(function: Callable[..., Result], *args: Any, **kwargs: Any) -> Future[Result]:
    """The future of a call that is waiting in another thread."""
    thread, future = in_thread(function, *args, **kwargs)
    until_waiting(thread)
    return future


def in_child(function: Callable[[], object]) -> int:
    """Forks, and returns the pid of a child that exits with 0 unless function raises."""
    pid = os.fork()
    if pid:
        return pid
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)

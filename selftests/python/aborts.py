# SPDX-License-Identifier: MIT
"""A stream that an exception cut short does not look complete."""

import contextlib
import io
import multiprocessing
import subprocess
import sys
import threading
import unittest
from collections.abc import Callable, Generator
from multiprocessing.process import BaseProcess

import hbuf
from common import EMBEDDED, PATIENCE, PoolTest, blocked, in_child

needs_processes = unittest.skipIf(EMBEDDED, "an embedded pool serves one process")


def start(channel: hbuf.Channel) -> hbuf.Sender:
    tx = channel.sender()
    tx.send(channel.pool.copy(b"first"))
    return tx


def leave_open(channel: hbuf.Channel, fail: bool) -> None:
    tx = start(channel)
    if fail:
        raise KeyError(tx.closed)


class Aborts(PoolTest):
    def assert_ends(self, produce: Callable[[hbuf.Channel], object], aborted: bool) -> None:
        channel = self.pool.channel("stream")
        with channel.receiver(crashes=True) as rx, contextlib.redirect_stderr(io.StringIO()):
            produce(channel)
            try:
                self.assertEqual(bytes(rx.recv(0)), b"first")
                self.assertRaises(hbuf.SenderDiedError if aborted else EOFError, rx.recv, PATIENCE)
            finally:
                channel.unlink()

    def test_abort(self) -> None:
        self.assert_ends(lambda channel: start(channel).abort(), True)

    def test_abort_after_close_does_nothing(self) -> None:
        def produce(channel: hbuf.Channel) -> None:
            with start(channel) as tx:
                tx.close()
                tx.abort()

        self.assert_ends(produce, False)

    def test_abort_during_a_wait(self) -> None:
        rx = self.channel.receiver(crashes=True)
        self.fill_queue()
        sent = blocked(self.tx.send, self.pool.alloc(1))
        self.tx.abort()
        self.assertRaises(hbuf.ClosedError, sent.result, PATIENCE)
        self.assertEqual([rx.recv(0).tag for _ in range(2)], [0, 1])
        self.assertRaises(hbuf.SenderDiedError, rx.recv, 0)

    def test_with_blocks(self) -> None:
        def in_sender(channel: hbuf.Channel) -> None:
            with contextlib.suppress(BaseException), start(channel):
                raise exception

        def in_pool(channel: hbuf.Channel) -> None:
            with contextlib.suppress(BaseException), self.pool.dup() as pool:
                tx = start(pool.channel(channel.name))
                raise exception
            self.assertTrue(tx.closed)

        for exception, aborted in ((KeyError(), True), (KeyboardInterrupt(), True),
                                   (SystemExit(1), True), (SystemExit("why"), True),
                                   (SystemExit(), False), (SystemExit(0), False)):
            for produce in (in_sender, in_pool):
                with self.subTest(f"{exception!r} {produce.__name__}"):
                    self.assert_ends(produce, aborted)

    def test_closed_generator(self) -> None:
        def sink(channel: hbuf.Channel) -> Generator[None, None, None]:
            with start(channel):
                yield

        self.assert_ends(lambda channel: next(sink(channel)), False)

    def test_dropped_while_another_exception_is_handled(self) -> None:
        def produce(channel: hbuf.Channel) -> None:
            try:
                raise KeyError
            except KeyError:
                start(channel)

        self.assert_ends(produce, False)

    def check_left_open(self, runner: Callable[..., threading.Thread | BaseProcess]) -> None:
        def produce(channel: hbuf.Channel) -> None:
            worker = runner(target=leave_open, args=(channel, fail))
            worker.start()
            worker.join()

        for fail in (False, True):
            self.assert_ends(produce, fail)

    def test_left_open_in_a_thread(self) -> None:
        self.check_left_open(threading.Thread)

    @needs_processes
    def test_left_open_in_a_worker(self) -> None:
        self.check_left_open(multiprocessing.get_context("fork").Process)

    @needs_processes
    def test_left_open_in_a_program(self) -> None:
        def produce(channel: hbuf.Channel) -> None:
            key_fd = self.pool.key_fd()
            program = f"""if True:
                import hbuf
                pool = hbuf.Pool.from_key_fd({key_fd})
                tx = pool.channel("stream").sender()
                tx.send(pool.copy(b"first"))
                assert not {fail}
            """
            subprocess.run([sys.executable, "-c", program], pass_fds=[key_fd], capture_output=True)

        for fail in (False, True):
            self.assert_ends(produce, fail)

    def test_child_cannot_abort_its_parents_sender(self) -> None:
        def produce(channel: hbuf.Channel) -> None:
            with start(channel) as tx:
                self.assert_child_passed(in_child(tx.abort))

        self.assert_ends(produce, False)

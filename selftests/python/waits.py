# SPDX-License-Identifier: MIT
"""Waits: other threads run, close and fork meanwhile, and signals end them."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import hbuf
from common import EMBEDDED, PATIENCE, PoolTest, blocked, in_child, in_thread, until_waiting


class Waits(PoolTest):
    def each_wait(self) -> Iterator[Any]:
        """For each kind of wait, a call that would wait for ever, and what it waits on."""
        for kind in range(5):
            self.setUp()
            self.fill_queue()
            buffer, idle = self.pool.alloc(1), self.pool.channel("idle").receiver()
            yield [(idle.recv, idle), (lambda: self.tx.send(buffer), self.tx),
                   (self.tx.flush, self.tx), (lambda: self.tx.wait_receivers(2), self.tx),
                   (lambda: self.pool.alloc("4M", timeout=None), self.pool)][kind]

    def test_other_threads_end_waits(self) -> None:
        received = blocked(self.rx.recv)
        self.tx.send(self.pool.copy(b"wake"))
        self.assertEqual(bytes(received.result(PATIENCE)), b"wake")
        allocated = blocked(self.pool.alloc, "4M", timeout=None)
        received.result().close()
        self.assertEqual(len(allocated.result(PATIENCE)), 4 << 20)

    def test_timeout_spans_turns(self) -> None:
        start = time.monotonic()
        self.assertRaises(hbuf.TimedOutError, self.rx.recv, 0.35)
        self.assertGreaterEqual(time.monotonic() - start, 0.35)

    def test_close_during_a_wait(self) -> None:
        for wait, owner in self.each_wait():
            future = blocked(wait)
            owner.close()
            self.assertRaises(hbuf.ClosedError, future.result, PATIENCE)

    def test_pool_close_during_a_wait(self) -> None:
        observer = self.pool.dup()
        future = blocked(self.rx.recv)
        self.pool.close()
        self.assertRaises(hbuf.ClosedError, future.result, PATIENCE)
        self.assertEqual(observer.stats().clients, 1)

    def test_buffer_viewed_and_closed_during_its_send(self) -> None:
        self.fill_queue()
        buffer = self.pool.copy(b"\1" * 100_000)
        sent = blocked(self.tx.send, buffer)
        view = buffer.data
        buffer.close()
        self.assertEqual([len(self.rx.recv(PATIENCE)) for _ in range(3)], [1, 1, 100_000])
        sent.result(PATIENCE)
        self.scribble()
        self.assertTrue(view == b"\1" * 100_000)
        del view
        self.assert_buffers(0)

    def signal_during_wait(self, handler: Callable[..., object], to_waiter: bool = True) -> None:
        waiter, ident = threading.current_thread(), threading.get_ident()

        def send() -> None:
            until_waiting(waiter)
            signal.pthread_kill(ident if to_waiter else threading.get_ident(), signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handler))
        in_thread(send)

    def test_ctrl_c(self) -> None:
        for wait, _ in self.each_wait():
            self.signal_during_wait(signal.default_int_handler)
            self.assertRaises(KeyboardInterrupt, wait)

    def test_ctrl_c_taken_by_another_thread(self) -> None:
        self.signal_during_wait(signal.default_int_handler, to_waiter=False)
        self.assertRaises(KeyboardInterrupt, self.rx.recv)

    def test_wait_goes_on_after_a_handler(self) -> None:
        self.signal_during_wait(lambda *_: self.tx.send(self.pool.alloc(1), 4))
        self.assertEqual(self.rx.recv().tag, 4)

    def test_handler_closes_the_pool(self) -> None:
        self.signal_during_wait(lambda *_: self.pool.close())
        self.assertRaises(hbuf.ClosedError, self.rx.recv)

    def test_fork_during_a_wait(self) -> None:
        mine = self.pool.copy(b"both")
        received = blocked(self.rx.recv)

        def child() -> None:
            self.assertEqual(bytes(mine), b"both")
            mine.close()
            # The thread that waited is not here, and must not hold up a close.
            self.rx.close()
            self.assertEqual(self.pool.channel("test").sender().stats().receivers,
                             0 if EMBEDDED else 1)

        self.assert_child_passed(in_child(child))
        self.tx.send(mine)
        self.assertEqual(bytes(received.result(PATIENCE)), b"both")

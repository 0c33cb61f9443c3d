# SPDX-License-Identifier: MIT
"""Channels, within one process."""

import errno
import pickle

import hbuf
from common import PoolTest, in_child


class Channels(PoolTest):
    def test_message(self) -> None:
        buffer = self.pool.copy(b"hello, world")
        self.tx.send(buffer, 2**64 - 1, length=5)
        self.assertTrue(buffer.closed)
        with self.rx.recv() as message:
            self.assertEqual((bytes(message), message.tag, message.seq, message.redeliveries),
                             (b"hello", 2**64 - 1, 1, 0))
        self.assert_buffers(0)

    def test_fast(self) -> None:
        channel = self.pool.channel("quick", fast=True)
        with channel.sender() as tx, channel.receiver() as rx:
            for number in range(200):
                tx.send(self.pool.copy(b"%d" % number), number)
                with rx.recv() as message:
                    self.assertEqual((bytes(message), message.tag), (b"%d" % number, number))
            # Only a lane has its handles' indexes set aside, so that this one is not the lowest.
            with self.pool.copy(b"after") as buffer:
                self.assertGreater(hbuf.handle_index(buffer.publish()), 0)
        self.assert_buffers(0)

    def test_end_of_stream(self) -> None:
        self.fill_queue()
        self.tx.close()
        self.assertEqual([message.tag for message in self.rx], [0, 1])
        self.assertRaises(EOFError, self.rx.recv)

    def test_failed_send_leaves_the_buffer(self) -> None:
        buffer = self.pool.copy(b"mine")
        self.assertRaises(OverflowError, self.tx.send, buffer, -1)
        self.assertRaises(ValueError, self.tx.send, buffer, timeout=float("nan"))
        self.assertRaises(hbuf.ClosedError, self.pool.dup().channel("test").sender().send, buffer)
        for length in (5, 2**32):
            with self.assertRaises(hbuf.Error) as caught:
                self.tx.send(buffer, length=length)
            self.assertEqual(caught.exception.errno, errno.EMSGSIZE)
        self.fill_queue()
        self.assertRaises(hbuf.WouldBlockError, self.tx.send, buffer, timeout=0)
        self.assertRaises(hbuf.TimedOutError, self.tx.send, buffer, timeout=0.01)
        self.rx.close()
        self.assertRaises(BrokenPipeError, self.tx.send, buffer)
        self.assertEqual(bytes(buffer), b"mine")
        self.assertRaisesRegex(TypeError, "Pool.copy", self.tx.send, b"bytes")

    def test_keep(self) -> None:
        buffer = self.pool.copy(b"twice")
        self.tx.send(buffer, length=2, keep=True)
        self.tx.send(buffer)
        self.assertEqual([bytes(self.rx.recv()) for _ in range(2)], [b"tw", b"twice"])
        self.assert_buffers(0)

    def test_forward(self) -> None:
        self.tx.send(self.pool.copy(b"onward"))
        self.tx.send(self.rx.recv(), length=2)
        self.assertEqual(bytes(self.rx.recv()), b"on")
        self.assert_buffers(0)

    def test_parameters(self) -> None:
        self.assertRaises(hbuf.ExistsError, self.pool.channel("test", depth=3).sender)
        self.assertRaises(OverflowError, self.pool.channel("wide", depth=2**32).sender)
        channel = self.pool.channel("pair", senders=2, max_held=1)
        rx = channel.receiver()
        with channel.sender() as tx:
            tx.send(self.pool.alloc(1))
            tx.send(self.pool.alloc(1))
        with rx.recv():
            self.assertRaises(hbuf.FullError, rx.recv)
        rx.recv()
        self.assertRaises(hbuf.WouldBlockError, rx.recv, 0)
        channel.sender().close()
        self.assertRaises(EOFError, rx.recv)

    def test_stay(self) -> None:
        rx = self.channel.receiver(stay=True)
        self.tx.close()
        self.assertRaises(hbuf.WouldBlockError, rx.recv, 0)

    def test_fan_out(self) -> None:
        channel = self.pool.channel("frames", broadcast=True, history=1)
        tx = channel.sender()
        recorder, preview = channel.subscribe("recorder", block=True), channel.subscribe(depth=1)
        for tag in range(3):
            tx.send(self.pool.alloc(1), tag)
        late = channel.subscribe(replay=1)
        tx.close()
        self.assertEqual((preview.stats().dropped, recorder.stats().queued), (2, 3))
        self.assertEqual([[message.tag for message in rx] for rx in (recorder, preview, late)],
                         [[0, 1, 2], [2], [2]])
        channel.unlink("recorder")
        self.assertRaises(hbuf.RemovedError, recorder.recv)

    def test_flush_and_receivers(self) -> None:
        self.fill_queue()
        self.assertRaises(hbuf.TimedOutError, self.tx.flush, 0.01)
        self.assertRaises(hbuf.WouldBlockError, self.tx.wait_receivers, 2, 0)
        self.tx.wait_receivers()
        held = [self.rx.recv(), self.rx.recv()]
        self.tx.flush()
        self.assertEqual(self.tx.stats(), hbuf.ChannelStats(
            sent=2, redelivered=0, abandoned=0, dropped=0, queued=0, held=len(held),
            crashed_senders=0, senders=1, receivers=1))

    def test_ends_and_buffers_do_not_pickle(self) -> None:
        self.assertRaisesRegex(TypeError, "pass the Channel", pickle.dumps, self.tx)
        self.assertRaises(TypeError, pickle.dumps, self.pool.alloc(1))
        self.assertRaisesRegex(TypeError, "embedded", pickle.dumps, hbuf.Pool.embedded(size="2M"))

    def test_child_sends_through_an_embedded_pool_only_to_itself(self) -> None:
        pool = self.enterContext(hbuf.Pool.embedded(size="2M"))
        channel = pool.channel("c")
        tx, rx = channel.sender(), channel.receiver()
        tx.send(pool.copy(b"once"))

        def refused(sender: hbuf.Sender, client: hbuf.Pool) -> None:
            self.assertRaisesRegex(hbuf.ClosedError, "embedded pool.*fork", sender.send,
                                   client.alloc(1))

        def child() -> None:
            other = pool.dup()
            with pool.channel("jobs").receiver():
                refused(tx, pool)
                refused(channel.sender(), pool)
                refused(other.channel("new").sender(), other)
            with other.channel("c").subscribe() as own:
                tx.send(pool.copy(b"own"))
                self.assertEqual(bytes(own.recv(0)), b"own")

        self.assert_child_passed(in_child(child))
        self.assertEqual(bytes(rx.recv(0)), b"once")

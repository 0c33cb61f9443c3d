# SPDX-License-Identifier: MIT
"""Requests and replies."""

import os
import unittest

import hbuf
from common import EMBEDDED, MIB, PATIENCE, PoolTest, blocked, in_child


class Calls(PoolTest):
    def setUp(self) -> None:
        super().setUp()
        self.caller = self.channel.caller()

    def test_a_view_of_the_request_outlasts_the_reply(self) -> None:
        call = blocked(self.caller.call, self.pool.copy(b"q" * MIB), 5)
        request = self.rx.recv(0)
        view = request.data
        self.rx.reply(request, self.pool.copy(b"answer"), request.tag + 1, length=3)
        with call.result(PATIENCE) as reply:
            self.assertEqual((bytes(reply), reply.tag, request.closed), (b"ans", 6, True))
        self.scribble()
        self.assertEqual(view, b"q" * MIB)
        del view
        self.assert_buffers(0)

    def test_the_request_can_be_the_reply(self) -> None:
        for again in (False, True):
            call = blocked(self.caller.call, self.pool.copy(b"lower"))
            request = self.rx.recv(0)
            request[:] = bytes(request).upper()
            self.rx.reply(request, self.pool.get(request.publish()) if again else request)
            with call.result(PATIENCE) as reply:
                self.assertEqual(bytes(reply), b"LOWER")
            self.assert_buffers(0)

    def test_a_time_out_leaves_nothing(self) -> None:
        self.assertRaises(hbuf.TimedOutError, self.caller.call, self.pool.alloc(1), timeout=0.01)
        self.assertRaises(hbuf.WouldBlockError, self.rx.recv, 0)
        self.assert_buffers(0)

    def test_no_reply(self) -> None:
        call = blocked(self.caller.call, self.pool.alloc(1))
        self.rx.recv(0).close()
        self.assertRaises(hbuf.NoReplyError, call.result, PATIENCE)
        self.rx.close()
        request = self.pool.alloc(1)
        self.assertRaises(hbuf.NoReceiversError, self.caller.call, request)
        self.assertFalse(request.closed)

    def test_a_plain_message_takes_no_reply(self) -> None:
        self.tx.send(self.pool.alloc(1))
        reply = self.pool.alloc(1)
        for message in (self.rx.recv(0), self.pool.alloc(1)):
            view = message.data
            self.assertRaisesRegex(hbuf.Error, "No one awaits", self.rx.reply, message, reply)
            del view
            message.close()
        reply.close()
        self.assert_buffers(0)

    @unittest.skipIf(EMBEDDED, "an embedded pool cannot serve another process")
    def test_a_death_is_told(self) -> None:
        def die_with_it() -> None:
            with self.channel.receiver().recv():
                os._exit(0)

        child = in_child(die_with_it)
        self.assertRaises(hbuf.ReceiverDiedError, self.caller.call, self.pool.alloc(1))
        self.assert_child_passed(child)

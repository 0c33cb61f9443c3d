# SPDX-License-Identifier: MIT
"""Attachments, frames and types."""

import os
import struct

import hbuf
from common import PoolTest


class Attachments(PoolTest):
    def test_a_result_keeps_its_frame(self) -> None:
        boxes = self.pool.copy(b"boxes")
        for place, text in enumerate((b"left", b"right")):
            with self.pool.copy(text) as frame:
                self.assertEqual(boxes.attach(frame), place)
        self.tx.send(boxes)
        self.scribble()
        with self.rx.recv(0) as message:
            left, right = message.attachments()
        self.assert_buffers(2)
        self.assertEqual((bytes(left), bytes(right), left.kind), (b"left", b"right", "pool"))
        self.assertEqual(left.attachments(), [])

    def test_refusals(self) -> None:
        buffer, other = self.pool.alloc(1), self.pool.alloc(1)
        self.assertRaisesRegex(hbuf.Error, "another pool", buffer.attach,
                               self.new_pool(size="1M").alloc(1))
        self.assertRaises(TypeError, buffer.attach, b"bytes")
        buffer.attach(other)
        self.assertRaisesRegex(hbuf.Error, "Only a new buffer", other.attach, self.pool.alloc(1))
        self.assertRaisesRegex(hbuf.Error, "Only a new buffer", buffer.attach, buffer)

    def test_an_import_is_the_very_file(self) -> None:
        try:
            fd = self.new_pool(size="1M").copy(b"x" * 65536).export(write=True)
        except hbuf.Error as error:
            self.assertIn("cannot do that", str(error))
            self.skipTest("only the module has dma-bufs")
        self.addCleanup(os.close, fd)
        self.tx.send(self.pool.frame("R8", 256, 256, [hbuf.Plane(self.pool.import_fd(fd), 256)]))
        [plane] = next(self.rx.frames()).planes
        self.assertEqual((plane.buffer.kind, plane.size), ("dmabuf", 65536))
        self.assertRaisesRegex(ValueError, "export", getattr, plane, "data")
        with open(plane.buffer.export(), "rb", buffering=0) as file:
            self.assertTrue(os.path.sameopenfile(fd, file.fileno()))


class Frames(PoolTest):
    def nv12(self, stride: int = 4) -> hbuf.Buffer:
        with self.pool.copy(bytes(range(12))) as pixels:
            planes = [hbuf.Plane(pixels, stride, size=8), hbuf.Plane(pixels, 4, offset=8)]
            return self.pool.frame("NV12", 4, 2, planes, pts=0, duration=2**40, user=b"mine",
                                   user_type=7)

    def test_round_trip(self) -> None:
        self.tx.send(self.nv12())
        with next(self.rx.frames()) as frame:
            self.assertEqual((frame.fourcc, frame.width, frame.height, frame.modifier),
                             ("NV12", 4, 2, 0))
            self.assertEqual((frame.captured, frame.pts, frame.dts, frame.duration, frame.fence),
                             (None, 0, None, 2**40, None))
            self.assertEqual((frame.user, frame.user_type), (b"mine", 7))
            self.assertEqual([bytes(plane.data) for plane in frame.planes],
                             [bytes(range(8)), bytes(range(8, 12))])
        self.assert_buffers(0)

    def test_it_is_the_documented_format(self) -> None:
        self.assertEqual(struct.unpack_from("<4sHH4sIII", self.nv12().data),
                         (b"HBFR", 1, 176, b"NV12", 4, 2, 2))

    def test_one_that_does_not_fit_is_refused_by_both_sides(self) -> None:
        self.assertRaisesRegex(hbuf.FrameError, "Plane 0", self.nv12, 5)
        message = self.nv12()
        message[16] = 200
        self.assertRaisesRegex(hbuf.FrameError, "Plane 0", hbuf.Frame, message)
        self.assertRaisesRegex(ValueError, "not a frame", hbuf.Frame, self.pool.copy(b"text"))
        self.assertRaisesRegex(ValueError, "fourcc", self.pool.frame, "GRAY8", 1, 1, [])
        self.assertRaisesRegex(hbuf.FrameError, "5 planes", self.pool.frame, "", 0, 0,
                               [hbuf.Plane(message)] * 5)


class Types(PoolTest):
    def test_an_end_that_expects_another_is_told_both(self) -> None:
        sender = self.pool.channel("typed", type="acme.Box/2\x1b").sender()
        old = self.pool.channel("typed", type="acme.Box/1")
        for open_end in (old.sender, old.receiver, old.subscribe, old.caller):
            with self.assertRaisesRegex(hbuf.WrongTypeError, r"acme.Box/2\\x1b.*acme.Box/1"):
                open_end()
        self.assertEqual(self.pool.channel("typed").receiver().type, sender.type)
        self.assertEqual((sender.type, self.tx.type), ("acme.Box/2\x1b", None))

    def test_a_channel_of_the_last_release_has_none(self) -> None:
        channel = hbuf.Channel.__new__(hbuf.Channel)
        vars(channel).update(pool=self.pool, name="old", _params=(0,) * 7)
        self.assertIsNone(channel.sender().type)

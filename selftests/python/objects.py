# SPDX-License-Identifier: MIT
"""send_object() and recv_object()."""

import asyncio
import collections
import errno
import pickle
import struct
import unittest
from typing import Any
from unittest import mock

import numpy
from common import EMBEDDED, MIB, PATIENCE, PoolTest, blocked

import hbuf

Point = collections.namedtuple("Point", "x y")


class Blob:
    """Offers its bytes out of band, as the buffers of pyarrow do."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Blob, (pickle.PickleBuffer(self.data),)


class WithUnits(numpy.ndarray):
    unit = ""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return with_units, (numpy.asarray(self), self.unit)


def with_units(array: Any, unit: str) -> WithUnits:
    result: WithUnits = array.view(WithUnits)
    result.unit = unit
    return result


def arrays() -> dict[str, Any]:
    cube = numpy.arange(120.).reshape(4, 5, 6)
    record = numpy.array([(1, "ab", [1, 2]), (2, "c", [3, 4])],
                         [("n", ">i2"), ("s", "U3"), ("v", "f4", 2)])
    masked: Any = numpy.ma.masked_array
    return {
        "plain": cube, "fortran": numpy.asfortranarray(cube), "permuted": cube.transpose(1, 2, 0),
        "strided": cube[::2, 1:, ::-3], "broadcast": numpy.broadcast_to(cube[0, 0], (3, 6)),
        "scalar": numpy.array(7), "empty": cube[:0], "record": record,
        "recarray": record.view(numpy.recarray), "text": numpy.array(["né", "x"]),
        "times": numpy.array(["2020-01-02", "NaT"], "M8[D]"), "objects": numpy.array([{}, "a"]),
        "masked": masked(cube, cube > 50, fill_value=-1, hard_mask=True),
        "unmasked": masked(cube), "masked record": masked(record, [(0, 1, 0), (1, 0, 1)]),
    }


class Objects(PoolTest):
    def trip(self, value: object) -> Any:
        self.tx.send_object(value)
        return self.rx.recv_object(0)

    def in_pool(self, array: Any) -> bool:
        return bool(self.pool._native.locate(array.__array_interface__["data"][0], 1))

    def test_containers_and_strings_arrive_as_they_left(self) -> None:
        value: Any = {"a": [1, 2.5, None, ("é\0", b"\xff")], Point(1, 2): {3}, "b": bytearray(9)}
        self.assertEqual(self.trip(value), value)
        value = [numpy.ones(3)]
        value += [value[0], value]
        got = self.trip(value)
        self.assertIs(got[0], got[1])
        self.assertIs(got[2], got)

    def test_arrays_of_every_kind_arrive_as_they_left(self) -> None:
        sent = arrays()
        for name, got in self.trip(sent).items():
            with self.subTest(name):
                self.assertEqual(repr(got), repr(sent[name]))
                self.assertEqual((type(got), got.dtype), (type(sent[name]), sent[name].dtype))
                self.assertEqual(got.flags.writeable, sent[name].flags.writeable)
                if name not in ("strided", "broadcast", "empty", "objects"):
                    self.assertEqual(got.strides, sent[name].strides)
                self.assertTrue(self.in_pool(got) or name in ("empty", "objects"))
        self.assertTrue(self.trip(sent["masked"]).hardmask)
        self.assertTrue(self.in_pool(self.trip(sent["masked"]).mask))

    def test_a_class_that_pickles_itself_keeps_its_state_and_is_not_copied_on_arrival(self) -> None:
        length, blob = self.trip([with_units(numpy.ones(5), "m"), Blob(bytearray(b"abc"))])
        self.assertEqual((length.unit, length.sum(), bytes(blob.data)), ("m", 5, b"abc"))
        self.assertTrue(self.in_pool(length) and self.in_pool(numpy.asarray(blob.data)))

    def test_what_is_in_the_pool_is_shared_and_anything_else_is_copied(self) -> None:
        other = self.enterContext(self.pool.dup())
        own, theirs = (numpy.frombuffer(pool.alloc(MIB, zero=True).data, "u4").reshape(512, 512)
                       for pool in (self.pool, other))
        outside = numpy.zeros(4)
        got = self.trip([own[::-2, 3:].T, theirs, outside, Blob(own[1])])
        own[511, 3] = theirs[0, 0] = outside[0] = own[1, 0] = 9
        self.assertEqual([got[0][0, 0], got[1][0, 0], got[2][0], got[3].data[0]], [9, 9, 0, 9])
        self.assert_buffers(3)
        del own, theirs
        self.scribble()
        self.assertEqual(got[0].sum(), 9)
        del got
        self.assert_buffers(0)

    def test_buffers_and_batches_stay_the_senders_too(self) -> None:
        buffer, batch = self.pool.copy(b"abc"), self.pool.copy_batch({"x": [1, 2]})
        foreign = self.new_pool(size="1M").copy(b"far")
        got = self.trip([buffer, batch, foreign, self.pool.alloc(0)])
        buffer[0], batch["x"][0] = ord("A"), 5
        self.assertEqual([bytes(got[0]), list(got[1]["x"]), bytes(got[2]), bytes(got[3])],
                         [b"Abc", [5, 2], b"far", b""])

    def test_one_array_keeps_neither_the_message_nor_a_large_neighbour(self) -> None:
        label = self.trip((numpy.ones(MIB, "u1"), numpy.arange(8)))[1]
        self.assert_buffers(1)
        self.assertLess(self.pool.stats().used, MIB)
        for _ in range(1100):
            label = self.trip(label)
        self.assertEqual(list(label), list(range(8)))

    def test_thousands_of_arrays_fit_one_message(self) -> None:
        sent = [numpy.frombuffer(self.pool.copy(bytes([n % 251])).data, "u1") for n in range(1100)]
        sent += [numpy.full(100, n % 251, "u1") for n in range(1100, 2500)]
        self.assertEqual([array[-1] for array in self.trip(sent)], [n % 251 for n in range(2500)])

    def test_a_sender_waits_for_space_with_nothing_in_hand(self) -> None:
        value, hog = [numpy.ones(MIB, "u1") for _ in range(3)], self.pool.alloc(2 * MIB)
        for timeout, kind in ((0, hbuf.FullError), (0.01, hbuf.TimedOutError)):
            with self.assertRaisesRegex(kind, "1 MiB") as caught:
                self.tx.send_object(value, timeout=timeout)
            self.assertTrue(caught.exception)
            self.assert_buffers(1)
        sending = blocked(self.tx.send_object, value)
        hog.close()
        sending.result(PATIENCE)
        self.assertEqual(sum(map(numpy.sum, self.rx.recv_object())), 3 * MIB)

    def test_a_failure_sends_nothing_and_keeps_nothing(self) -> None:
        with self.assertRaises(hbuf.Error) as caught:
            self.tx.send_object([numpy.ones(MIB, "u1") for _ in range(5)])
        self.assertEqual(caught.exception.errno, errno.EFBIG)
        self.assertRaises(Exception, self.tx.send_object, [numpy.ones(3), lambda: 0])
        self.fill_queue()
        self.assertRaises(hbuf.TimedOutError, self.tx.send_object, numpy.ones(3), timeout=0.01)
        self.assert_buffers(2)

    def test_what_could_never_fit_is_refused_at_once(self) -> None:
        def refused(pool: hbuf.Pool, *value: object) -> None:
            self.assertRaisesRegex(hbuf.Error, r"Errno 27\] The object",
                                   pool.channel("c").sender().send_object, value, timeout=5)

        refused(self.new_pool(size="2M", max_size="4M"), *(numpy.ones(150000) for _ in range(3)))
        refused(self.pool, self.pool.alloc("3M"), numpy.ones(2 * MIB, "u1"))
        refused(self.new_pool(size="4M", quota="1M"), numpy.ones(2 * MIB, "u1"))

    def test_another_message_is_refused_before_anything_is_unpickled(self) -> None:
        header = b"hbufobjt" + struct.pack("<II", 1, 1)
        for data in (b"", pickle.dumps(1), b"hbufobjt" + struct.pack("<II", 2, 0), header,
                     header + bytes(20)):
            self.tx.send(self.pool.copy(data))
            with mock.patch("pickle.loads", side_effect=AssertionError):
                self.assertRaises(pickle.UnpicklingError, self.rx.recv_object)
        self.tx.send(self.pool.copy(b"hbufobjt" + struct.pack("<II", 1, 0)))
        self.assertRaises(pickle.UnpicklingError, self.rx.recv_object)
        self.tx.send_object(None)
        self.tx.close()
        self.assertEqual(list(self.rx.objects()), [None])

    def test_version_1_as_a_recording_would_have_it(self) -> None:
        message = self.pool.copy(b"hbufobjt" + struct.pack("<IIIQQ", 1, 1, 0, 1, 3) + (
            b"\x80\x05chbuf._arrays\nload_array\n(\x97K\x02K\x03\x85J\xff\xff\xff\xff\x85"
            b"cnumpy\nndarray\n\x8c\x02u1\x88tR."))
        message.attach(self.pool.copy(bytes([9, 1, 2, 3])))
        self.tx.send(message)
        self.assertEqual(list(self.rx.recv_object()), [3, 2, 1])

    @unittest.skipIf(EMBEDDED, "an embedded pool has no descriptors")
    def test_under_asyncio(self) -> None:
        async def both() -> Any:
            asyncio.get_running_loop().call_later(0.01, self.pool.alloc(4 * MIB).close)
            return await asyncio.gather(self.rx.recv_object_async(),
                                        self.tx.send_object_async(numpy.arange(3)))

        self.assertEqual(list(asyncio.run(both())[0]), [0, 1, 2])


class Errors(PoolTest):
    def test_they_give_the_cause_and_the_numbers(self) -> None:
        held = self.pool.alloc("3M")
        self.assertRaisesRegex(hbuf.FullError, "2 MiB: 3 MiB of the pool's 4 MiB", self.pool.alloc,
                               "2M")
        self.assertRaisesRegex(hbuf.Error, "32 MiB .* segment of 4 MiB", self.pool.alloc, "32M")
        self.assertRaisesRegex(hbuf.TimedOutError, r"for a message[^_]*timeout was 0.02 s",
                               self.rx.recv, 0.02)
        self.assertRaisesRegex(hbuf.Error, "depth can be at most 1048576",
                               self.pool.channel("deep", depth=1 << 21).sender)
        self.assertRaisesRegex(TypeError, "hbuf.Executor", pickle.dumps, held)

    def test_a_buffer_says_what_closed_it(self) -> None:
        buffer, batch = self.pool.alloc(1), self.pool.copy_batch({"x": 1})
        self.tx.send(buffer)
        self.tx.send(batch)
        self.assertRaisesRegex(hbuf.ClosedError, "was sent.*keep=True", bytes, buffer)
        self.assertRaisesRegex(hbuf.ClosedError, "was sent", self.tx.send, buffer)
        self.assertRaisesRegex(hbuf.ClosedError, "was sent", batch.get, "x")
        with self.rx.recv() as buffer:
            pass
        self.assertRaisesRegex(hbuf.ClosedError, "was closed", len, buffer)
        self.assertRaisesRegex(hbuf.ClosedError, "another Pool", self.tx.send,
                               self.enterContext(self.pool.dup()).alloc(1))

# SPDX-License-Identifier: MIT
"""Pools and buffers, and how long an array keeps its memory."""

import contextlib
import ctypes
import errno
import io
import os
import pickle
import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import numpy

import hbuf
from common import MIB, PoolTest
from hbuf import _errors


def bare_ndarray(buffer: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return numpy.ndarray(len(buffer), "u1", buffer)


# Each way to look at a buffer keeps it by other means.
VIEWS: dict[str, Callable[[Any], Any]] = {
    "memoryview": memoryview,
    "slice": lambda buffer: buffer[:],
    "frombuffer": lambda buffer: numpy.frombuffer(buffer, "u1"),
    "asarray": numpy.asarray,
    "ndarray": bare_ndarray,
    "ndarray of a view": lambda buffer: numpy.ndarray(len(buffer), "u1", buffer.data),
    "view of an array": lambda buffer: numpy.frombuffer(buffer, "u1")[::1],
    "ctypes": lambda buffer: (ctypes.c_ubyte * len(buffer)).from_buffer(buffer),
}


class Pools(PoolTest):
    def test_sizes_as_text(self) -> None:
        sizes: dict[Any, int] = {"64K": 65536, "1.5 MiB": 3 << 19, "2kb": 2048, "7": 7,
                                 numpy.int32(9): 9, 0: 0}
        for size, expected in sizes.items():
            self.assertEqual(len(self.pool.alloc(size)), expected)
        stats = self.new_pool(size="2MiB", max_size="8M", quota=MIB).stats()
        self.assertEqual((stats.committed, stats.max_size, stats.own_quota),
                         (2 * MIB, 8 * MIB, MIB))

    def test_bad_sizes_are_named(self) -> None:
        for size in ("", "lots", "-1", "1M,align=4K", "1,024", "9" * 80):
            self.assertRaisesRegex(ValueError, "not a size such as", self.pool.alloc, size)
        self.assertRaises(OverflowError, self.pool.alloc, -1)
        self.assertRaises(TypeError, self.pool.alloc, 1.5)
        self.assertRaisesRegex(ValueError, "size=lots", self.new_pool, size="lots")
        self.assertRaisesRegex(ValueError, "names no parameter", self.new_pool, colour=1)
        self.assertRaisesRegex(ValueError, "one value", self.new_pool, size="1M,quota=1K")
        self.assertRaisesRegex(TypeError, "Pool.create", hbuf.Pool, "/run/key")

    def test_size_is_not_taken_for_a_path(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        for size in ("1G", "1.5 GiB", "64m", "4096"):
            self.assertRaisesRegex(ValueError, f"write size='{size}'", hbuf.Pool.create, size)
        self.assertRaisesRegex(TypeError, "write size=4096", hbuf.Pool.create, 4096)
        self.assertEqual(os.listdir(), [])

    def test_limits_are_not_a_full_pool(self) -> None:
        """alloc_async() waits after a FullError, for space that would not help with these."""
        for number in (errno.ENOBUFS, errno.ETOOMANYREFS, errno.EADDRNOTAVAIL):
            error = _errors.make_error(number, b"")
            self.assertIsInstance(error, hbuf.LimitError)
            self.assertNotIsInstance(error, hbuf.FullError)

    def test_errors_have_errno_and_sentence(self) -> None:
        with self.assertRaises(hbuf.Error) as caught:
            self.pool.alloc("5M")
        self.assertEqual(caught.exception.errno, errno.EFBIG)
        self.assertIn("a buffer must fit one segment", caught.exception.strerror)
        with self.assertRaises(TimeoutError) as timeout:
            self.rx.recv(timeout=0.001)
        copy = pickle.loads(pickle.dumps(timeout.exception))
        self.assertEqual((type(copy), copy.errno), (hbuf.TimedOutError, errno.ETIMEDOUT))

    def test_full(self) -> None:
        with self.pool.alloc("4M"):
            self.assertRaises(hbuf.FullError, self.pool.alloc, 1)
            self.assertRaises(hbuf.TimedOutError, self.pool.alloc, 1, timeout=0.01)
        self.pool.set_quota("1M")
        self.assertRaises(hbuf.FullError, self.pool.alloc, "2M")

    def test_grow_and_trim(self) -> None:
        pool = self.new_pool(size="2M", max_size="6M")
        pool.grow("6M")
        self.assertEqual(pool.stats().committed, 6 * MIB)
        self.assertEqual(pool.trim(), 2)

    def test_close_closes_ends_and_tables(self) -> None:
        table = self.pool.table("table")
        with self.pool:
            pass
        self.assertTrue(self.pool.closed and self.tx.closed and self.rx.closed and table.closed)
        calls: list[Callable[[], object]] = [
            self.pool.stats, self.pool.dup, self.rx.recv, self.channel.sender,
            lambda: self.pool.alloc(1), lambda: table.at(0)]
        for call in calls:
            self.assertRaises(hbuf.ClosedError, call)

    def test_client_ends_with_its_last_reference(self) -> None:
        end = self.pool.dup().channel("other").receiver()
        self.assertEqual(self.pool.stats().clients, 2)
        del end
        self.assertEqual(self.pool.stats().clients, 1)

    def test_readonly(self) -> None:
        mine = self.pool.copy(b"text")
        reader = self.pool.dup(readonly=True).dup()
        theirs: Any = reader.get(mine.publish())
        self.assertTrue(reader.readonly)
        self.assertRaises(hbuf.DeniedError, reader.alloc, 1)
        self.assertRaises(TypeError, theirs.__setitem__, 0, 1)
        for array in (numpy.frombuffer(theirs, "u1"), bare_ndarray(theirs)):
            self.assertRaises(ValueError, array.setflags, write=True)


class Buffers(PoolTest):
    def test_no_copy(self) -> None:
        buffer: Any = self.pool.alloc(16, zero=True, align="4K")
        array = numpy.frombuffer(buffer, "<u4")
        self.assertEqual(array.ctypes.data % 4096, 0)
        array[1] = 0x64636261
        self.assertEqual(bytes(buffer[3:9]), b"\0abcd\0")
        self.assertEqual(io.BytesIO(b"\7").readinto(buffer), 1)
        self.assertEqual(array[0], 7)

    def test_zero(self) -> None:
        self.scribble()
        self.assertEqual(bytes(self.pool.alloc(MIB, zero=True)), bytes(MIB))

    def test_copy(self) -> None:
        array = numpy.arange(12.0).reshape(3, 4)
        for data in (array, array.T, array[:0]):
            self.assertEqual(bytes(self.pool.copy(data)), data.tobytes())
        self.assertTrue(self.pool.copy(b""))

    def test_close_frees_at_once(self) -> None:
        with self.pool.alloc(100) as buffer:
            buffer[:2] = b"hi"
            VIEWS["frombuffer"](buffer)
            self.assert_buffers(1)
        self.assert_buffers(0)
        self.assertTrue(buffer.closed)
        calls: list[Any] = [memoryview, bytes, len, hbuf.Buffer.publish, self.tx.send]
        for call in calls:
            self.assertRaises(hbuf.ClosedError, call, buffer)

    def test_memory_goes_with_the_view_or_there_is_a_warning(self) -> None:
        for name in VIEWS.keys() - {"ndarray"}:
            with self.subTest(name), warnings.catch_warnings(action="error"):
                with self.pool.alloc(8) as buffer:
                    view = VIEWS[name](buffer)
                del view
                self.assert_buffers(0)
        bare: Any = self.pool.alloc(8)
        with self.assertWarnsRegex(RuntimeWarning, "write buffer=m.data") as caught:
            numpy.ndarray(8, "u1", bare)
        self.assertEqual(caught.filename, __file__)

    def test_handles(self) -> None:
        with self.pool.copy(b"named") as buffer:
            handle = buffer.publish()
            again = self.pool.dup().get(handle)
        self.assertEqual(bytes(again), b"named")
        again.close()
        self.assertRaises(hbuf.StaleError, self.pool.get, handle)

    def check_views_outlast(self, ending: Callable[[hbuf.Pool, hbuf.Buffer], None]) -> None:
        observer = self.pool
        for name, look in VIEWS.items():
            with self.subTest(name):
                pool = observer.dup()
                buffer = pool.copy(b"\1" * MIB)
                view = look(buffer)
                ending(pool, buffer)
                del pool, buffer
                self.scribble()
                self.assertTrue(bytes(view) == b"\1" * MIB)
                del view
                self.assertEqual((observer.stats().buffers, observer.stats().clients), (0, 1))

    def test_views_outlast_the_buffer(self) -> None:
        self.check_views_outlast(lambda pool, buffer: buffer.close())

    def test_views_outlast_the_pool(self) -> None:
        def close(pool: hbuf.Pool, buffer: hbuf.Buffer) -> None:
            pool.close()
            buffer.close()

        self.check_views_outlast(close)

    def test_views_outlast_a_send(self) -> None:
        rx = self.pool.channel("views").receiver(stay=True)

        def send(pool: hbuf.Pool, buffer: hbuf.Buffer) -> None:
            pool.channel("views").sender().send(buffer)
            rx.recv().close()

        self.check_views_outlast(send)

    def test_array_outlasts_the_last_client(self) -> None:
        with self.new_pool(size="2M") as pool:
            array = numpy.frombuffer(pool.alloc("1M").data, "u1")
        array[:] = 2
        self.assertEqual(array.sum(), 2 * MIB)

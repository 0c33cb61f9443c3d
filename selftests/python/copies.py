# SPDX-License-Identifier: MIT
"""What is copied into a pool arrives whole, or is refused."""

import ctypes
import importlib
import tempfile
from collections.abc import Callable
from typing import Any

import numpy

import hbuf
from common import PoolTest

ma: Any = numpy.ma


class Metres(numpy.ndarray[Any, Any]):
    unit: str


class Converts:
    def __init__(self, array: Any) -> None:
        self.array = array

    def __array__(self, *args: object) -> Any:
        return self.array


class Copies(PoolTest):
    def into_batch(self, value: Any, dtype: str = "u1") -> Any:
        batch = self.pool.batch({"a": (numpy.shape(value), dtype)})
        batch["a"] = value
        return batch["a"]

    def into_slice(self, value: Any) -> hbuf.Buffer:
        buffer = self.pool.alloc(len(value))
        buffer[:] = value
        return buffer

    def as_batch(self, value: Any) -> Any:
        return self.pool.copy_batch({"a": value})["a"]

    def each_way(self) -> list[Callable[[Any], Any]]:
        return [self.pool.copy, self.into_slice, self.as_batch, self.into_batch]

    def test_masks_are_refused(self) -> None:
        masked = ma.array([1, 2], "u1", mask=[False, True])
        for copy in self.each_way():
            with self.subTest(copy.__name__):
                self.assertRaisesRegex(ValueError, "mask would be lost", copy, masked)
        for value in ([masked, masked], ([masked],), Converts(masked), ma.masked):
            self.assertRaisesRegex(hbuf.BatchError, "'a' is a masked", self.as_batch, value)
            self.assertRaisesRegex(hbuf.BatchError, "'a' is a masked", self.into_batch, value)
        self.assertRaisesRegex(ValueError, "mask would be lost", self.pool.copy,
                               ma.array([(1, 2)], "u1,u1", mask=[(False, True)]))
        self.assert_buffers(0)

    def test_attributes_are_refused(self) -> None:
        lengths = numpy.ones(2, "u1").view(Metres)
        lengths.unit = "m"
        for copy in self.each_way():
            with self.subTest(copy.__name__):
                self.assertRaisesRegex(ValueError, "Metres, whose attributes", copy, lengths)

    def test_subclasses_that_lose_nothing(self) -> None:
        plain = numpy.array([1, 2], "u1")
        mapped = numpy.memmap(self.enterContext(tempfile.TemporaryFile()), "u1", "w+", shape=2)
        mapped[:] = plain
        for value in (mapped, plain.view(Metres), ma.array(plain), ma.array(plain, mask=False)):
            for copy in self.each_way():
                self.assertEqual(bytes(copy(value)), b"\1\2")
        self.assertEqual(self.as_batch(plain.view(numpy.matrix)).tolist(), [[1, 2]])

    def test_pointers_are_refused(self) -> None:
        objects = numpy.array(["a", None, 1], object)
        for value in (objects, objects[::2], objects.data, numpy.zeros(1, "i4,O"),
                      numpy.zeros(1, [("outer", [("inner", "O", 2)])]), ctypes.py_object(1),
                      ctypes.c_char_p(b"a"), ctypes.c_wchar_p("a"), ctypes.pointer(ctypes.c_int())):
            with self.subTest(repr(value)):
                self.assertRaisesRegex(ValueError, "pointers", self.pool.copy, value)
        self.assertRaisesRegex(hbuf.BatchError, "dtype", self.as_batch, objects)
        self.assertRaises(ValueError, self.into_slice, objects)
        self.assert_buffers(0)

    def test_another_packages_dtype_is_refused(self) -> None:
        core = "core" if numpy.__version__.startswith("1.") else "_core"
        rational = importlib.import_module(f"numpy.{core}._rational_tests").rational
        self.assertRaisesRegex(hbuf.BatchError, "rational", self.as_batch, numpy.ones(1, rational))

    def test_any_order_of_elements_and_bytes(self) -> None:
        for dtype in (">i4", "<c8", ">c16", "G", "U2"):
            array = numpy.arange(12).astype(dtype).reshape(3, 4)
            for value in (array.T, array[::-1, ::2], numpy.broadcast_to(array[1], (2, 4))):
                self.assertEqual(numpy.frombuffer(self.pool.copy(value).data, dtype).tolist(),
                                 value.ravel().tolist())
                self.assertEqual(self.as_batch(value).tolist(), value.tolist())
        records = numpy.array([(1, 2), (3, 4)], [("Oz", "u1"), ("X&Z", ">u2")])
        self.assertEqual(bytes(self.pool.copy(records[::-1])), b"\3\0\4\1\0\2")

    def test_assignment_does_not_wrap_or_cut(self) -> None:
        for value, dtype in ((numpy.array([1, 2**32 + 5]), "i4"), (numpy.int8(-1), "u8"),
                             (256, "u1"), ([2**63], "i8"), (["a", "abc"], "U2"), (b"abc", "S2")):
            with self.subTest(dtype):
                self.assertRaisesRegex(hbuf.BatchError, "not fit", self.into_batch, value, dtype)

    def test_assignment_converts_what_fits(self) -> None:
        cases: dict[str, Any] = {"i1": [-128, 127], "u8": [2**64 - 1, 1], "f2": [0.5], "u1": [],
                                 "U2": numpy.array(["ab"], "U9")}
        for dtype, value in cases.items():
            self.assertEqual(self.into_batch(value, dtype).tolist(), list(value))

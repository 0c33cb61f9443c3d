# SPDX-License-Identifier: MIT
"""Batches, and messages that only claim to be one."""

import json
import os
import random
import struct
from typing import Any

import numpy

import hbuf
from common import PoolTest


def message(description: object, version: int = 1, data: bytes = bytes(256)) -> bytes:
    text = description if isinstance(description, bytes) else json.dumps(description).encode()
    return b"hbufbtch" + struct.pack("<II", version, len(text)) + text + data


class Batches(PoolTest):
    def test_filled_in_place(self) -> None:
        batch = self.pool.batch({"image": ((2, 3), "f4"), "label": (2, int)}, zero=True)
        batch["image"][1] = 5
        batch["label"] = [1, 2]
        batch["label"] += 1
        address = batch["image"].ctypes.data
        self.tx.send(batch, 9)
        self.assertRaises(hbuf.ClosedError, batch.__getitem__, "image")
        with next(self.rx.batches()) as got:
            self.assertEqual({name: array.tolist() for name, array in got.items()},
                             {"image": [[0, 0, 0], [5, 5, 5]], "label": [2, 3]})
            self.assertEqual((got.tag, got["image"].ctypes.data), (9, address))
            self.assertRaises(KeyError, got.__setitem__, "other", 1)
        self.assert_buffers(0)

    def test_dtypes_shapes_and_names(self) -> None:
        dtypes = ("?", "i1", ">u2", "f2", "g", "c16", "S3", "U2", "M8[ns]", "m8[10s]", "m8", "V8")
        arrays: dict[str, Any] = {dtype: numpy.arange(6).astype(dtype).reshape(2, 3).T
                                  for dtype in dtypes}
        arrays.update({"": numpy.float32(1), 'é\n"\0': numpy.empty((0, 4))})
        self.tx.send(self.pool.copy_batch(arrays))
        got = hbuf.Batch(self.rx.recv())
        self.assertEqual(list(got), list(arrays))
        for name, array in arrays.items():
            self.assertEqual((got[name].dtype, got[name].shape, got[name].tolist()),
                             (array.dtype, array.shape, array.tolist()))
            self.assertEqual(got[name].ctypes.data % 64, 0)
        self.assertEqual(dict(self.pool.batch({})), {})

    def test_one_array_keeps_the_batch(self) -> None:
        batch = self.pool.copy_batch({"a": numpy.ones(100_000), "b": numpy.ones(100_000)})
        sent = batch["a"]
        self.tx.send(batch)
        with hbuf.Batch(self.rx.recv()) as got:
            received = got["b"][::2]
        self.scribble()
        self.assertEqual(sent.sum(), 100_000)
        del sent
        self.scribble()
        self.assertEqual(received.sum(), 50_000)
        del received
        self.assert_buffers(0)

    def test_batches_take_no_descriptors(self) -> None:
        descriptors, held = os.listdir("/proc/self/fd"), []
        for number in range(100):
            self.tx.send(self.pool.copy_batch({"a": [number]}))
            held.append(hbuf.Batch(self.rx.recv()))
        self.assertEqual(os.listdir("/proc/self/fd"), descriptors)
        self.assertEqual([batch["a"][0] for batch in held], list(range(100)))

    def test_readonly_receiver(self) -> None:
        rx = self.pool.dup(readonly=True).channel("test").receiver()
        self.tx.send(self.pool.copy_batch({"a": [1]}))
        self.assertRaisesRegex(ValueError, "read-only", hbuf.Batch(rx.recv()).__setitem__, "a", 2)

    def test_version_1_stays(self) -> None:
        header = b'hbufbtch\1\0\0\0\x26\0\0\0[["a", "|u1", [3]], ["b", ">u2", [1]]]'
        whole = header.ljust(64, b"\0") + b"\1\2\3".ljust(64, b"\0") + b"\1\0"
        batch = self.pool.batch({"a": (3, "u1"), "b": (1, ">u2")}, zero=True)
        batch["a"], batch["b"] = [1, 2, 3], 256
        self.assertEqual(bytes(batch.buffer), whole)

    def test_refused_specs(self) -> None:
        for spec in ({"a": (1, object)}, {"a": (1, "i4,i4")}, {"a": (1, [("x", object)])},
                     {"a": (1, "(2,)i4")}, {"a": (1, str)}, {"a": (-1, "u1")}, {1: (1, "u1")},
                     {"a": ((1,) * 33, "u1")}, {"a" * 70_000: (1, "u1")}):
            self.assertRaises(hbuf.BatchError, self.pool.batch, spec)
        self.assert_buffers(0)

    def test_refused_messages(self) -> None:
        good = message([["a", "|u1", [4]]])
        cases = [
            ("too short", b""), ("not a batch", bytes(100)), ("ends within", good[:20]),
            ("needs 68 bytes", good[:67]), ("version 2", message([], version=2)),
            ("limit is", message(b" " * 70_000)), ("not JSON", message(b"\xff")),
            ("not JSON", message(b"[" * 60_000)), ("not JSON", message(b"9" * 60_000)),
            ("not a list", message({})), ("each array", message([["a", "|u1"]])),
            ("two arrays", message([["a", "|u1", []]] * 2)),
        ]
        cases += [("dtype", message([["a", dtype, [1]]])) for dtype in (
            "O", "|O", "|O8", "<i4,O", [["x", "O"]], None, "<i3", "|S0", "<M8[s/0]", "<M8[0s]",
            "<M8[x]", "<U999999999", "<f4\n")]
        cases += [("shape", message([["a", "|u1", shape]])) for shape in (
            1, [-1], [1.0], [True], [[1]], [2**32, 2**32], [0, 2**63], [1] * 33)]
        for reason, data in cases:
            with self.subTest(data[:60]):
                self.assertRaisesRegex(hbuf.BatchError, reason, hbuf.Batch, self.pool.copy(data))

    def test_batches_go_on_after_a_bad_one(self) -> None:
        self.tx.send(self.pool.copy(b"junk"))
        self.tx.send(self.pool.batch({}), 1)
        batches = self.rx.batches()
        self.assertRaises(hbuf.BatchError, next, batches)
        self.assertEqual(next(batches).tag, 1)

    def test_damaged_headers_stay_within_the_message(self) -> None:
        good = message([["a", "<f4", [2, 3]], ["b", "<M8[ns]", [10]], ["c", "<U2", []]])
        chance, accepted = random.Random(1), 0
        for _ in range(500):
            buffer = self.pool.copy(good)
            buffer[chance.randrange(8, len(good) - 256)] = chance.choice(b'019-.,[]"OV|<\0\xff')
            try:
                batch = hbuf.Batch(buffer)
            except hbuf.BatchError:
                continue
            accepted += 1
            for array in batch.values():
                self.assertFalse(array.dtype.hasobject)
                self.assertTrue(array.flags.forc)
                whole = numpy.asarray(buffer)
                self.assertLessEqual(array.ctypes.data + array.nbytes,
                                     whole.ctypes.data + whole.nbytes)
        self.assertTrue(0 < accepted < 500)

# SPDX-License-Identifier: MIT
"""The recipe for PyTorch."""

import contextlib
import io
import os
import signal
import unittest
from typing import Any

import numpy
import torch

import hbuf
import torch_loader
from common import EMBEDDED, MIB, PoolTest, until

DATASET = [{"x": torch.full((3, 5), float(number)), "y": number} for number in range(22)]
WORKERS = 0 if EMBEDDED else 2

needs_workers = unittest.skipIf(EMBEDDED, "an embedded pool cannot serve worker processes")


class Fatal(list[Any]):
    def __getitem__(self, index: Any) -> Any:
        if index == 13:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__getitem__(index)


class Torch(PoolTest):
    def test_same_as_the_default_loader(self) -> None:
        expected = list(torch.utils.data.DataLoader(DATASET, batch_size=4))
        descriptors = len(os.listdir("/proc/self/fd"))
        got = list(torch_loader.epoch(self.pool, DATASET, batch_size=4, num_workers=WORKERS))
        self.assert_buffers(len(expected))
        self.assertLess(len(os.listdir("/proc/self/fd")), descriptors + len(expected))
        self.scribble()
        torch.testing.assert_close(got, expected, rtol=0, atol=0)
        del got
        self.assert_buffers(0)

    def collate(self, *samples: Any) -> Any:
        [batch] = torch_loader.epoch(self.pool, samples, batch_size=len(samples))
        return batch

    def test_mixed_dtypes_keep_their_values(self) -> None:
        cases: list[list[Any]] = [
            [numpy.int32(1), numpy.int64(2**32 + 5)], [numpy.float32(1), 0.1], [1, 0.5], [True, 2],
            [numpy.uint8(200), numpy.int8(-1)], [1.0, 1j], [numpy.array(1, ">i4")] * 2]
        for values in cases:
            with self.subTest(values):
                self.assertEqual(self.collate(*({"x": x} for x in values))["x"].tolist(),
                                 [numpy.asarray(x).item() for x in values])

    def test_samples_that_do_not_stack_are_refused(self) -> None:
        masked: Any = numpy.ma.masked_equal
        for cause, first, second in (("shape", [1, 2], [1]), ("shape", [1, 2], 1),
                                     ("round", 0.5, 2**53 + 1), ("round", -1, 2**63 + 1),
                                     ("only numbers", 1, "one"), ("only numbers", 1, None),
                                     ("mask", [1, 2], masked([1, 2], 2))):
            with self.subTest(cause), self.assertRaisesRegex((ValueError, TypeError),
                                                             f"'x'.*{cause}"):
                self.collate({"x": first}, {"x": second})
        self.assertRaisesRegex(ValueError, "keys", self.collate, {"x": 1}, {"x": 1, "y": 2})
        self.assert_buffers(0)

    def test_early_end_leaks_nothing(self) -> None:
        batches = torch_loader.epoch(self.pool, DATASET, batch_size=2, num_workers=WORKERS)
        next(batches)
        batches.close()
        self.assert_buffers(0)

    def test_frombuffer_keeps_its_memory(self) -> None:
        with self.pool.copy(b"\1" * MIB) as buffer:
            tensor = torch.frombuffer(buffer, dtype=torch.uint8)
        self.scribble()
        self.assertEqual(tensor.sum(), MIB)

    def test_a_small_pool_is_an_exception(self) -> None:
        with self.assertRaises(hbuf.Error):
            next(torch_loader.epoch(self.pool, [{"x": torch.zeros(2 * MIB)}], num_workers=WORKERS))

    @needs_workers
    def test_killed_worker_leaks_nothing(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "DataLoader worker"):
            list(torch_loader.epoch(self.pool, Fatal(DATASET), batch_size=2, num_workers=WORKERS))
        until(lambda: self.pool.stats().clients == 1)
        self.assert_buffers(0)

    @needs_workers
    def test_sample_learns(self) -> None:
        torch.manual_seed(1)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            torch_loader.main()
        self.assertLess(float(output.getvalue().split()[-1]), 0.01)

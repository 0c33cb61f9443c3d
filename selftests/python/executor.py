# SPDX-License-Identifier: MIT
"""hbuf.Executor."""

import errno
import multiprocessing
import os
import signal
import time
from concurrent.futures import BrokenExecutor
from typing import Any
from unittest import mock

import numpy
from common import MIB, PATIENCE, PoolTest, in_child, until

import hbuf

inherited: dict[str, Any] = {}


def make(pool: hbuf.Pool, number: int) -> tuple[hbuf.Buffer, hbuf.Batch, Any]:
    return pool.copy(b"%d" % number), pool.copy_batch({"x": [number]}), numpy.full(3, number)


def double(batch: hbuf.Batch) -> None:
    batch["x"] *= 2


def die(*arguments: object) -> None:
    held = inherited["pool"].alloc(MIB)
    os.kill(os.getpid(), signal.SIGKILL)
    held.close()


def die_before_a_child(flag: hbuf.Buffer) -> None:
    in_child(lambda: wait_for_flag(flag))
    die()


def fail() -> None:
    raise KeyError("mine")


def unpicklable() -> object:
    return lambda: 0


def read_inherited(name: str) -> bytes:
    return bytes(inherited[name])


def wait_for_flag(flag: hbuf.Buffer) -> None:
    flag[1] = 1
    until(lambda: bool(flag[0]))


class Executors(PoolTest):
    def executor(self, workers: int = 2, method: str = "fork", **options: Any) -> hbuf.Executor:
        self.enterContext(mock.patch.dict(inherited, pool=self.pool))
        return self.enterContext(hbuf.Executor(self.pool, workers,
                                               multiprocessing.get_context(method), **options))

    def occupy(self, executor: hbuf.Executor) -> hbuf.Buffer:
        flag = self.pool.alloc(2, zero=True)
        executor.submit(wait_for_flag, flag)
        until(lambda: bool(flag[1]))
        return flag

    def test_buffers_batches_and_arrays_come_back_and_outlast_the_workers(self) -> None:
        for method in ("fork", "spawn"):
            executor = self.executor(1 if method == "spawn" else 2, method)
            results = list(executor.map(make, [self.pool] * 9, range(9)))
            executor.shutdown()
            self.scribble()
            self.assertEqual([(bytes(a), b["x"][0], c[2]) for a, b, c in results],
                             [(b"%d" % n, n, n) for n in range(9)])
            del results
            self.assert_buffers(0)
            self.assertRaises(RuntimeError, executor.submit, int)

    def test_an_argument_in_the_pool_is_shared_and_can_be_closed_at_once(self) -> None:
        executor = self.executor(1)
        flag, batch = self.occupy(executor), self.pool.copy_batch({"x": [21]})
        with self.pool.copy(b"early") as buffer:
            futures = [executor.submit(double, batch), executor.submit(bytes, buffer)]
        self.scribble()
        flag[0] = 1
        self.assertEqual([futures[1].result(), futures[0].result(), batch["x"][0]],
                         [b"early", None, 42])

    def test_every_kind_of_failure_goes_to_its_own_future(self) -> None:
        executor = self.executor()
        error = executor.submit(fail).exception()
        self.assertIsInstance(error, KeyError)
        self.assertIn('raise KeyError("mine")', str(error and error.__cause__))
        self.assertIn("lambda", str(executor.submit(unpicklable).exception()))
        self.assertIn("lambda", str(executor.submit(lambda: 0).exception()))
        for future in (executor.submit(numpy.ones, MIB), executor.submit(len, numpy.ones(MIB))):
            self.assertEqual(getattr(future.exception(), "errno"), errno.EFBIG)
        self.assertEqual(executor.submit(int, "7").result(), 7)

    def test_a_death_fails_one_task_and_strands_nothing(self) -> None:
        executor = self.executor()
        futures = [executor.submit(die if n % 3 == 0 else len, numpy.ones(n)) for n in range(15)]
        for n, future in enumerate(futures):
            if n % 3:
                self.assertEqual(future.result(PATIENCE), n)
            else:
                self.assertIsInstance(future.exception(PATIENCE), hbuf.ReceiverDiedError)
        until(lambda: self.pool.stats().buffers == 0)

    def test_a_worker_is_replaced_even_if_its_child_lives_on(self) -> None:
        executor, flag = self.executor(1), self.pool.alloc(2, zero=True)
        self.assertIsInstance(executor.submit(die_before_a_child, flag).exception(),
                              hbuf.ReceiverDiedError)
        self.assertEqual(executor.submit(int, "7").result(PATIENCE / 2), 7)
        flag[0] = 1

    def test_a_worker_pins_only_what_it_uses(self) -> None:
        self.enterContext(mock.patch.dict(inherited, used=self.pool.copy(b"used"),
                                          unused=self.pool.alloc(3 * MIB)))
        executor = self.executor(1)
        executor.submit(die).exception()
        self.assertEqual(executor.submit(read_inherited, "used").result(), b"used")
        inherited["used"].close()
        inherited["unused"].close()
        self.assert_buffers(1)
        self.scribble()
        self.assertEqual(executor.submit(read_inherited, "used").result(), b"used")
        self.assertIsInstance(executor.submit(read_inherited, "unused").exception(),
                              hbuf.StaleError)

    def test_far_more_than_the_pool_streams_through(self) -> None:
        executor, array = self.executor(), numpy.ones(MIB // 4, "u1")
        self.assertEqual(set(executor.map(len, [array] * 40)), {MIB // 4})
        total = 0
        for ones in self.executor(1).map(numpy.ones, [MIB // 16] * 20):
            time.sleep(0.005)
            total += ones.sum()
        self.assertEqual(total, 20 * MIB // 16)

    def test_a_pool_that_stays_full_fails_the_task_and_does_not_hang(self) -> None:
        executor, hog = self.executor(space_timeout=0.05), self.pool.alloc(3 * MIB)
        for future, what in ((executor.submit(numpy.ones, MIB // 4), "result"),
                             (executor.submit(len, numpy.ones(MIB // 4)), "arguments")):
            self.assertRaisesRegex(hbuf.TimedOutError, f"{what}.*2 MiB", future.result, PATIENCE)
        hog.close()

    def test_the_tasks_after_one_that_found_no_room_do_not_each_wait(self) -> None:
        executor, hog = self.executor(1, space_timeout=1), self.pool.alloc(3 * MIB)
        for task in ((numpy.empty, MIB // 4), (len, numpy.empty(MIB // 4))):
            futures = [executor.submit(*task) for _ in range(PATIENCE)]
            self.assertRegex(str(futures[-1].exception(PATIENCE / 2)), "future is kept")
        hog.close()
        self.assertEqual(executor.submit(*task).result(), MIB // 4)

    def test_cancelled_tasks_let_go_of_their_arguments(self) -> None:
        executor = self.executor(1)
        flag = self.occupy(executor)
        futures = [executor.submit(len, self.pool.alloc(n)) for n in range(6)]
        executor.shutdown(wait=False, cancel_futures=True)
        flag[0] = 1
        executor.shutdown()
        self.assertTrue(all(future.cancelled() for future in futures[1:]))
        self.assert_buffers(1)

    def test_a_worker_that_cannot_start_breaks_the_executor(self) -> None:
        executor = self.executor(initializer=os._exit, initargs=(3,))
        with self.assertRaisesRegex(BrokenExecutor, "status 3"):
            executor.submit(int).result(PATIENCE)
        self.assertRaises(BrokenExecutor, executor.submit, int)

    def test_workers_and_buffers_go_with_a_killed_owner(self) -> None:
        def owner() -> None:
            executor = self.executor()
            kept = executor.submit(numpy.ones, 9).result()
            os.kill(os.getpid(), signal.SIGKILL)
            del kept

        os.waitpid(in_child(owner), 0)
        until(lambda: self.pool.stats().clients == 1)
        self.assert_buffers(0)

    def test_one_that_is_dropped_finishes_its_tasks_and_ends(self) -> None:
        self.assertEqual(hbuf.Executor(self.pool, 1).submit(int, "7").result(), 7)
        until(lambda: self.pool.stats().clients == 1)

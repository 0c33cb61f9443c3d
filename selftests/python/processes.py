# SPDX-License-Identifier: MIT
"""What needs the module: key files, fork, spawn and death."""

import contextlib
import multiprocessing
import os
import pathlib
import pickle
import signal
import subprocess
import sys
import tempfile
import unittest
from typing import Any

import hbuf
from common import MIB, PATIENCE, PoolTest, blocked, in_child
from hbuf import _passing

SAMPLES = pathlib.Path(__file__).parents[2] / "samples/python"
NOBODY = 65534


def greet(*channels: hbuf.Channel) -> None:
    for channel in channels:
        with channel.sender() as tx:
            tx.send(channel.pool.copy(b"hello"), os.getpid())


class Processes(PoolTest):
    def setUp(self) -> None:
        super().setUp()
        self.key = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory())) / "a key"

    def pipe(self) -> tuple[int, int]:
        ends = os.pipe()
        for end in ends:
            self.addCleanup(os.close, end)
        return ends

    def test_key_file(self) -> None:
        with self.assertRaises(FileNotFoundError) as caught:
            hbuf.Pool.open(self.key)
        self.assertEqual(caught.exception.filename, str(self.key))
        self.assertRaises(hbuf.TimedOutError, hbuf.Pool.open, self.key, timeout=0.01)
        waiter = blocked(hbuf.Pool.open, self.key, readonly=True, timeout=None)
        with hbuf.Pool.create(self.key, size="2M", key_mode=0o640), waiter.result(PATIENCE):
            self.assertEqual(self.key.stat().st_mode & 0o777, 0o640)
            self.assertEqual(hbuf.Pool.create(self.key).stats().max_size, 2 * MIB)
            self.assertRaises(hbuf.ExistsError, hbuf.Pool.create, self.key, size="4M")
            self.assertRaises(hbuf.ExistsError, hbuf.Pool.create, self.key, exclusive=True)

    def test_readonly_key_gives_readonly_views(self) -> None:
        with hbuf.Pool.create(self.key, size="2M") as pool, open(self.key) as key:
            buffer = pool.alloc(1)
            self.assertTrue(hbuf.Pool.from_key_fd(key.fileno()).get(buffer.publish()).data.readonly)
        self.assertFalse(hbuf.Pool.from_key_fd(self.pool.key_fd()).readonly)

    def test_pickle_names_one_pool(self) -> None:
        with hbuf.Pool.create(self.key, size="2M") as pool:
            pickled = pickle.dumps(pool.dup(readonly=True))
            self.assertTrue(pickle.loads(pickled).readonly)
        with hbuf.Pool.create(self.key, size="2M"):
            self.assertRaises(hbuf.StaleError, pickle.loads, pickled)

    def test_pickle_of_an_unnamed_pool_holds_nothing(self) -> None:
        descriptors = os.listdir("/proc/self/fd")
        pickles = [pickle.dumps(self.channel) for _ in range(3)]
        self.assertEqual(os.listdir("/proc/self/fd"), descriptors)
        for tag in range(2):
            channel = pickle.loads(pickles[0])
            channel.sender().send(channel.pool.alloc(1), tag)
            self.assertEqual(self.rx.recv(0).tag, tag)
        del channel
        self.assertEqual(os.listdir("/proc/self/fd"), descriptors)
        self.assertRaisesRegex(hbuf.StaleError, "has closed it", pickle.loads,
                               pickle.dumps(hbuf.Pool.create(size="2M")))

    def test_unnamed_pool_goes_to_a_running_process(self) -> None:
        here, there = multiprocessing.Pipe()

        def child() -> None:
            here.close()
            greet(there.recv())
            self.assertTrue(there.recv().readonly)

        pid = in_child(child)
        pool = self.new_pool(size="2M")
        with here, there, open(f"/proc/self/fd/{pool.key_fd()}") as key:
            here.send(pool.dup().channel("late"))
            here.send(hbuf.Pool.from_key_fd(key.fileno()))
            self.assert_child_passed(pid)
        self.assertEqual(bytes(pool.channel("late").receiver().recv(0)), b"hello")

    @unittest.skipIf(os.geteuid(), "only root can change its user")
    def test_key_is_passed_after_setuid(self) -> None:
        """The kernel then keeps even this user's other processes out of /proc/PID/fd."""
        here, there = multiprocessing.Pipe()

        def loader() -> None:
            here.close()
            os.setuid(NOBODY)
            passed, inode = there.recv()
            self.assertEqual(os.fstat(passed.detach()).st_ino, inode)

        def pickler() -> None:
            pid = in_child(loader)
            key_fd = self.new_pool(size="2M").key_fd()
            os.setuid(NOBODY)
            here.send((_passing.pass_key(key_fd, False), os.fstat(key_fd).st_ino))
            self.assert_child_passed(pid)

        with here, there:
            self.assert_child_passed(in_child(pickler))

    def test_size_as_a_files_name(self) -> None:
        with contextlib.chdir(self.key.parent), hbuf.Pool.create("1G", size="2M"):
            for pool in (hbuf.Pool.create("./1G"), hbuf.Pool.create(pathlib.Path("1G"))):
                self.assertEqual(pool.stats().max_size, 2 * MIB)

    def test_multiprocessing(self) -> None:
        named = self.enterContext(hbuf.Pool.create(self.key, size="2M"))
        for method in ("fork", "spawn"):
            channels = [self.pool.channel(method), named.channel(method)]
            context: Any = multiprocessing.get_context(method)
            child = context.Process(target=greet, args=channels)
            child.start()
            child.join()
            self.assertEqual(child.exitcode, 0)
            for channel in channels:
                self.assertEqual([(bytes(got), got.tag) for got in channel.receiver(crashes=True)],
                                 [(b"hello", child.pid)])

    def test_inherited_ends_are_the_parents(self) -> None:
        def child() -> None:
            self.assertRaises(hbuf.ClosedError, self.tx.send, self.pool.alloc(1))
            self.pool.close()

        self.assert_child_passed(in_child(child))
        self.assertEqual((self.tx.stats().senders, self.pool.stats().clients), (1, 1))

    def test_childs_views_outlast_the_parents(self) -> None:
        self.tx.send(self.pool.copy(b"\1" * MIB))
        views = [self.rx.recv().data, self.pool.copy(b"\1" * MIB).data]
        go, tell = self.pipe()

        def child() -> None:
            os.read(go, 1)
            self.assertTrue(all(bytes(view) == b"\1" * MIB for view in views))
            views.clear()
            self.assert_buffers(0)

        pid = in_child(child)
        views.clear()
        self.scribble()
        os.write(tell, b"!")
        self.assert_child_passed(pid)
        self.assertEqual(self.pool.stats().clients, 1)

    def test_childs_views_outlast_a_killed_parent(self) -> None:
        go, tell = self.pipe()

        def parent() -> None:
            view = self.pool.copy(b"\1" * MIB).data
            if os.fork():
                os.kill(os.getpid(), signal.SIGKILL)
            os.read(go, 1)
            self.channel.sender().send(self.pool.alloc(0), bytes(view) == b"\1" * MIB)

        os.waitpid(in_child(parent), 0)
        self.scribble()
        os.write(tell, b"!")
        self.assertEqual(self.rx.recv(PATIENCE).tag, 1)

    def test_parents_buffer_outlasts_the_childs(self) -> None:
        buffer = self.pool.copy(b"\1" * MIB)

        def child() -> None:
            buffer.close()
            self.scribble()

        self.assert_child_passed(in_child(child))
        self.tx.send(buffer)
        self.assertTrue(bytes(self.rx.recv()) == b"\1" * MIB)
        self.assert_buffers(0)

    def test_death(self) -> None:
        tasks, results = self.pool.channel("tasks", redeliver=True), self.pool.channel("results")
        with tasks.sender() as tx:
            tx.send(self.pool.copy(b"task"))

        def child() -> object:
            held = [tasks.receiver().recv(), results.sender(), self.pool.alloc("1M")]
            os.kill(os.getpid(), signal.SIGKILL)
            return held

        os.waitpid(in_child(child), 0)
        self.assertRaises(hbuf.SenderDiedError, results.receiver(crashes=True).recv)
        self.assertEqual([(bytes(got), got.redeliveries) for got in tasks.receiver()],
                         [(b"task", 1)])
        self.assert_buffers(0)

    def test_sample_loader(self) -> None:
        output = subprocess.check_output([sys.executable, SAMPLES / "loader.py", "--batches=30"])
        self.assertEqual(output, b"batches 30 of 30 killed 1 leaked 0\n")

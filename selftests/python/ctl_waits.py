# SPDX-License-Identifier: MIT
"""What hbufctl says of a pipeline, and hbufctl unlink."""

import os
import signal
import time

import hbuf
from common import MIB, PATIENCE, blocked, until
from ctl_common import CtlTest

ME = rf"python3\[{os.getpid()}\]"


class Waits(CtlTest):
    def assert_stuck(self, pattern: str) -> None:
        self.assertRegex(self.ctl("key"), rf"(?m)^{pattern}\.$")
        self.assertRegex("\n".join(self.report()["stuck"]), pattern)

    def test_memory(self) -> None:
        table, tx = self.pool.buffer_table("maps"), self.pool.channel("frames").sender()
        table.insert(self.pool.alloc(MIB))
        tx.send(self.pool.alloc(2 * MIB))
        with self.pool.alloc(MIB // 2):
            self.assertEqual(self.report()["stuck"], [])
            wait = blocked(self.pool.dup().alloc, MIB, timeout=None)
            self.assert_stuck(f"{ME} waits for 1M of memory, while the shared queue of channel "
                              f"'frames' holds 2M, table 'maps' holds 1M and {ME} holds 512K")
        wait.result(PATIENCE)

    def test_a_full_queue_and_its_stopped_reader(self) -> None:
        reader = self.start("recv", "key", "c", "--block")
        until(lambda: any("c', which has no sender" in line for line in self.report()["stuck"]))
        reader.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, reader.pid, os.WSTOPPED)
        tx = self.pool.channel("c", broadcast=True, depth=2, type="acme.Box/1").sender()
        with self.assertRaises(hbuf.TimedOutError):
            while True:
                tx.send(self.pool.alloc(1), timeout=0.1)
        wait = blocked(tx.send, self.pool.alloc(1))
        self.assert_stuck(rf"{ME} waits for room in a subscriber's queue of channel 'c', which is "
                          rf"full and is read by the stopped hbufctl\[{reader.pid}\].*")
        self.assertRegex(self.ctl("key"), rf"\nc +\(hbufctl\[{reader.pid}\]\) +1 +2 +2 ")

        report = self.report()
        [channel] = report["channels"]
        [owner] = [client for client in report["clients"] if client["pid"] == reader.pid]
        self.assertEqual(channel["type"], "acme.Box/1")
        self.assertEqual(channel["queues"][0]["owner"], owner["id"])
        self.assertGreaterEqual(channel["queues"][0]["oldest_ms"], 80)
        reader.kill()
        wait.exception(PATIENCE)

    def test_a_reply(self) -> None:
        service = self.pool.channel("s").receiver()
        call = blocked(self.pool.channel("s").caller().call, self.pool.alloc(1))
        with service.recv(0):
            self.assert_stuck(rf"{ME} waits for a reply on channel 's', which is read by {ME} "
                              r"\(holding 1\)")
            self.assertIn("call:s", self.ctl("key"))
        call.exception(PATIENCE)

    def test_a_rate(self) -> None:
        started = time.monotonic()
        tx = self.pool.channel("c").sender()
        time.sleep(0.1)
        for _ in range(100):
            tx.send(self.pool.alloc(1))
        rate = self.report()["channels"][0]["rate"]
        self.assertTrue(rate <= 1100 and (rate > 0 or time.monotonic() - started > 1), rate)

    def test_who_exported(self) -> None:
        if os.environ.get("HBUF_SERVER"):
            self.skipTest("a server has no dma-bufs")
        with self.pool.dup() as gone:
            self.addCleanup(os.close, gone.alloc(MIB).export())
        [pin] = self.report()["pinned_buffers"]
        self.assertEqual((pin["pid"], pin["bytes"], pin["handle"]), (os.getpid(), MIB, None))
        self.assertRegex(self.ctl("key"), rf"\n +1M +- +2 +{os.getpid()} +python3")

    def test_unlink(self) -> None:
        channel = self.pool.channel("c")
        channel.subscribe("q").close()
        channel.sender().send(self.pool.alloc(1))
        self.pool.buffer_table("t").insert(self.pool.alloc(1), persist=True)
        self.ctl("unlink", "key", "c", "--queue", "q")
        self.assertEqual(len(self.report()["channels"][0]["queues"]), 1)
        self.ctl("unlink", "key", "c")
        self.ctl("unlink", "key", "--table", "t")
        self.assertEqual(self.pool.stats().buffers, 0)
        self.assertIn("no channel 'c'", self.ctl("unlink", "key", "c", status=1))
        self.assertIn("no table 't'", self.ctl("unlink", "key", "--table", "t", status=1))
        self.assertIn("either a channel", self.ctl("unlink", "key", status=2))

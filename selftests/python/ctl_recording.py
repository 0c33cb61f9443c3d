# SPDX-License-Identifier: MIT
"""hbufctl record and replay."""

import contextlib
import os
import pathlib
import signal
import subprocess
import time
from typing import Any

import hbuf
from common import PATIENCE, until
from ctl_common import CtlTest

# The first release to record made this, of the messages in MESSAGES.
STORED = pathlib.Path(__file__).parent / "recording-1.mcap"

# A tag and a tree. A tree is some bytes, and the trees that are attached to them.
MESSAGES: list[Any] = [
    (0, (b"plain", [])),
    (2**64 - 1, (b"", [])),
    (7, (b"boxes", [(b"frame", [(b"luma", []), (b"", [])]), (b"more", [])])),
]


def tree_of(buffer: hbuf.Buffer) -> Any:
    return bytes(buffer), [tree_of(attached) for attached in buffer.attachments()]


class Recording(CtlTest):
    def build(self, tree: Any) -> hbuf.Buffer:
        buffer = self.pool.copy(tree[0])
        for attached in tree[1]:
            buffer.attach(self.build(attached))
        return buffer

    def record(self, *options: str, **channel: Any) -> tuple[subprocess.Popen[str], hbuf.Sender]:
        tx = self.pool.channel("in", broadcast=True, **channel).sender()
        recorder = self.start("record", "key", "in", "file", *options)
        tx.wait_receivers(1, PATIENCE)
        return recorder, tx

    def replay(self, data: bytes, status: int = 0) -> tuple[list[Any], str]:
        pathlib.Path("copy").write_bytes(data)
        with self.pool.channel("out").subscribe() as rx:
            said = self.ctl("replay", "key", "out", "copy", status=status)
            seen = [(message.tag, tree_of(message))
                    for message in (rx.recv(0) for _ in range(rx.stats().queued))]
            self.assertEqual(rx.stats().crashed_senders, bool(status and rx.type))
        with contextlib.suppress(hbuf.NotFoundError):  # It goes by itself if it was never used.
            self.pool.channel("out").unlink()
        return seen, said

    def test_everything_is_kept(self) -> None:
        recorder, tx = self.record(type="acme.Box/2")
        other = self.pool.channel("in").subscribe()
        for tag, tree in MESSAGES:
            tx.send(self.build(tree), tag)
        until(lambda: os.path.getsize("file") > 0)
        time.sleep(0.3)
        tx.send(self.pool.copy(b"late, and in part"), length=4)
        tx.close()
        self.assertEqual(self.finish(recorder), "")
        self.assertEqual(len(list(other)), 4)

        rx = self.pool.channel("out", type="acme.Box/2").subscribe()
        started = time.monotonic()
        self.ctl("replay", "key", "out", "file")
        self.assertGreater(time.monotonic() - started, 0.3)
        self.assertEqual([(message.tag, tree_of(message)) for message in rx],
                         [*MESSAGES, (0, (b"late", []))])
        self.assertEqual(self.pool.stats().buffers, 0)

        self.pool.channel("old", type="acme.Box/1").sender()
        self.assertIn("'acme.Box/2'", self.ctl("replay", "key", "old", "file", status=1))
        self.assertIn("exists", self.ctl("record", "key", "in", "file", status=1))

    def test_a_stored_recording_replays(self) -> None:
        self.assertEqual(self.replay(STORED.read_bytes()), (MESSAGES, ""))

    def test_a_signal_finishes_the_file(self) -> None:
        recorder, tx = self.record()
        tx.send(self.pool.copy(b"plain"))
        until(lambda: os.path.getsize("file") > 0)
        recorder.send_signal(signal.SIGINT)
        self.finish(recorder)
        self.assertEqual(self.replay(pathlib.Path("file").read_bytes()), (MESSAGES[:1], ""))

    def test_a_stopped_recorder_delays_no_one_and_tells_of_its_gaps(self) -> None:
        recorder, tx = self.record(depth=256)
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        for _ in range(300):
            tx.send(self.pool.alloc(1), timeout=0)
        tx.close()
        recorder.send_signal(signal.SIGCONT)
        self.assertIn("has gaps", self.finish(recorder, 1))

    def test_a_dma_buf_is_recorded_as_its_bytes(self) -> None:
        if os.environ.get("HBUF_SERVER"):
            self.skipTest("a server has no dma-bufs")
        pixels = bytes(range(256)) * 256
        fd = self.pool.copy(pixels).export()
        self.addCleanup(os.close, fd)
        recorder, tx = self.record()
        tx.send(self.pool.frame("R8", 256, 256, [hbuf.Plane(self.pool.import_fd(fd), 256)]))
        tx.close()
        self.finish(recorder)
        rx = self.pool.channel("out").subscribe()
        self.ctl("replay", "key", "out", "file")
        self.assertEqual(next(rx.frames()).planes[0].data, pixels)

    def places(self, size: int) -> range:
        return range(8, size, 101 if os.uname().nodename == "hbuf-guest" else 7)

    def test_a_file_cut_anywhere_replays_up_to_there(self) -> None:
        data, counts = STORED.read_bytes(), []
        for place in self.places(len(data) - 8):
            seen, said = self.replay(data[:place])
            self.assertEqual(seen, MESSAGES[:len(seen)])
            self.assertIn("cut short", said)
            counts.append(len(seen))
        self.assertEqual((counts, set(counts)), (sorted(counts), {0, 1, 2, 3}))

    def test_damage_anywhere_is_an_error(self) -> None:
        data = STORED.read_bytes()
        for place in self.places(len(data)):
            damaged = bytearray(data)
            damaged[place] ^= 0x10
            with self.subTest(place):
                seen, said = self.replay(damaged, status=1)
                self.assertIn("damaged", said)
                self.assertTrue(all(message in MESSAGES for message in seen))
        self.assertIn("not an MCAP file", self.replay(b"some other file", status=1)[1])

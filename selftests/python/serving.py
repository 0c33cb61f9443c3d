# SPDX-License-Identifier: MIT
"""hbuf.serve(), and pools on a server that was chosen by an argument."""

import os
import subprocess
import sys
import time
import unittest

import hbuf
from common import PATIENCE


def python(code: str, *args: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True,
                          timeout=PATIENCE)


class Serving(unittest.TestCase):
    def test_a_child_uses_the_server_which_ends_with_the_block(self) -> None:
        before = os.environ.get("HBUF_SERVER")
        with hbuf.serve() as socket:
            key = os.path.join(os.path.dirname(socket), "key")
            pool = hbuf.Pool.create(key, size="1M")
            receiver = pool.channel("c").receiver()
            child = python("import hbuf, sys; pool = hbuf.Pool.open(sys.argv[1]);"
                           "pool.channel('c').sender().send(pool.copy(b'hello'))", key)
            self.assertEqual((0, ""), (child.returncode, child.stderr))
            message = receiver.recv(timeout=PATIENCE)
        self.assertEqual(before, os.environ.get("HBUF_SERVER"))
        self.assertFalse(os.path.exists(os.path.dirname(socket)))
        self.assertEqual(b"hello", bytes(message))
        self.assertRaises(hbuf.NoServerError, pool.stats)

    def test_an_argument_chooses_among_servers(self) -> None:
        with hbuf.serve(memory_limit="4MiB") as small, hbuf.serve():
            hbuf.Pool.create(size="8M").close()
            self.assertRaises(hbuf.LimitError, hbuf.Pool.create, size="8M", server=small)
        with self.assertRaises(hbuf.NoServerError) as caught:
            hbuf.Pool.open("key", server=small)
        self.assertEqual(small, caught.exception.filename)

    def test_a_wrong_limit_starts_nothing(self) -> None:
        with self.assertRaisesRegex(ValueError, "not a size"), hbuf.serve(memory_limit="lots"):
            self.fail()

    def test_a_forked_child_that_leaves_the_block_leaves_the_server(self) -> None:
        result = python("import hbuf, os, sys\n"
                        "with hbuf.serve():\n"
                        "    if not os.fork(): sys.exit()\n"
                        "    os.wait()\n"
                        "    print(hbuf.Pool.create(size='1M').stats().clients)")
        self.assertEqual(("1\n", ""), (result.stdout, result.stderr))

    def test_the_server_goes_when_its_process_is_killed(self) -> None:
        result = python("import hbuf, os\n"
                        "with hbuf.serve() as socket:\n"
                        "    print(os.path.dirname(socket), end='', flush=True)\n"
                        "    os.kill(os.getpid(), 9)")
        self.assertEqual(-9, result.returncode)
        deadline = time.monotonic() + PATIENCE
        while os.path.exists(result.stdout):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

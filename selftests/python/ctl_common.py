# SPDX-License-Identifier: MIT
"""Running hbufctl beside a pool."""

import json
import os
import subprocess
import tempfile
import unittest
from typing import Any

import hbuf
from common import PATIENCE

CTL = os.path.join(os.environ["HBUF_BUILD"], "bin", "hbufctl")


class CtlTest(unittest.TestCase):
    """Gives each test a directory, and in it the key of a pool of 4 MiB."""

    def setUp(self) -> None:
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(os.chdir, "/")
        self.pool = self.enterContext(hbuf.Pool.create("key", size="4M"))

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        process = self.enterContext(subprocess.Popen(
            [CTL, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True))
        self.addCleanup(process.kill)
        return process

    def finish(self, process: subprocess.Popen[str], status: int = 0) -> str:
        output = process.communicate(timeout=PATIENCE)[0]
        self.assertEqual(process.returncode, status, output)
        return output

    def ctl(self, *arguments: str, status: int = 0) -> str:
        return self.finish(self.start(*arguments), status)

    def report(self) -> Any:
        return json.loads(self.ctl("--json", "key"))["pools"][0]

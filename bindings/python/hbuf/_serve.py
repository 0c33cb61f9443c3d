# SPDX-License-Identifier: MIT
"""A private server. server/main.c says how one is started."""

import contextlib
import os
from collections.abc import Iterator

from . import _native

PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "hbuf-server")


def _directory_for_sockets() -> str:
    """Not TMPDIR, which is often too long for a socket's path, or on a network."""
    directory = os.environ.get("XDG_RUNTIME_DIR", "")
    return directory if os.path.isabs(directory) and os.access(directory, os.W_OK) else "/tmp"


@contextlib.contextmanager
def _exported(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before


class Server:
    """A running server, whose socket is at path."""

    def __init__(self, memory_limit: int | str = 0) -> None:
        import shutil
        import socket
        import subprocess
        import tempfile

        limit, self.owner = _native.size(memory_limit), os.getpid()
        self.directory = tempfile.mkdtemp(prefix="hbuf-", dir=_directory_for_sockets())
        self.path = os.path.join(self.directory, "socket")
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
                listener.bind(self.path)
                listener.listen(socket.SOMAXCONN)
                # Its standard input is its lifeline. Ctrl-C is for us, who may still need it.
                self.process = subprocess.Popen(
                    [PROGRAM, str(limit), "1", "0"], stdin=subprocess.PIPE,
                    stdout=listener.fileno(), cwd="/", start_new_session=True)
        except BaseException:
            shutil.rmtree(self.directory)
            raise

    def stop(self) -> None:
        """Does nothing in a child of os.fork()."""
        import shutil

        if os.getpid() == self.owner:
            self.process.terminate()
            self.process.communicate()
            shutil.rmtree(self.directory, ignore_errors=True)


@contextlib.contextmanager
def serve(*, memory_limit: int | str = 0) -> Iterator[str]:
    """Within the block, this process and its children share pools with no kernel module.

    It starts a server, sets HBUF_SERVER, and gives the socket's path. The server and its pools
    end with the block. By default they may have half of the machine's or the cgroup's memory.
    """
    server = Server(memory_limit)
    try:
        with _exported("HBUF_SERVER", server.path):
            yield server.path
    finally:
        server.stop()

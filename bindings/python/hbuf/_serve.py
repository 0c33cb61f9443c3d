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


@contextlib.contextmanager
def serve(*, memory_limit: int | str = 0) -> Iterator[str]:
    """Within the block, this process and its children share pools with no kernel module.

    It starts a server, sets HBUF_SERVER, and gives the socket's path. The server and its pools
    end with the block. By default they may have half of the machine's or the cgroup's memory.
    """
    import shutil
    import socket
    import subprocess
    import tempfile

    limit, owner = _native.size(memory_limit), os.getpid()
    directory = tempfile.mkdtemp(prefix="hbuf-", dir=_directory_for_sockets())
    path = os.path.join(directory, "socket")
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(path)
            listener.listen(socket.SOMAXCONN)
            # Its standard input is its lifeline. Ctrl-C is for us, who may still need it.
            server = subprocess.Popen([PROGRAM, str(limit), "1", "0"], stdin=subprocess.PIPE,
                                      stdout=listener.fileno(), cwd="/", start_new_session=True)
    except BaseException:
        shutil.rmtree(directory)
        raise
    try:
        with _exported("HBUF_SERVER", path):
            yield path
    finally:
        # A child of os.fork() leaves the block too.
        if os.getpid() == owner:
            server.terminate()
            server.communicate()
            shutil.rmtree(directory, ignore_errors=True)

# SPDX-License-Identifier: MIT
"""Passing the key of a pool that has no name to another process."""

import contextlib
import errno
import os
from typing import Protocol

from ._errors import StaleError


class PassedKey(Protocol):
    def detach(self) -> int:
        """A descriptor of the key, for the caller to close."""


class KeyInProcess:
    """Says which file the key is and who has it open, so a pickle of it holds nothing."""

    def __init__(self, key_fd: int, readonly: bool) -> None:
        self.pid = os.readlink("/proc/self")
        self.identity = _identity(key_fd)
        self.access = os.O_RDONLY if readonly else os.O_RDWR

    def _open_if_key(self, link: str) -> int | None:
        try:
            # This opens no device, and the file cannot change between the check and the open.
            found = os.open(link, os.O_PATH)
        except FileNotFoundError:
            return None
        try:
            if _identity(found) != self.identity:
                return None
            return os.open(f"/proc/self/fd/{found}", self.access)
        finally:
            os.close(found)

    def detach(self) -> int:
        # Any client's descriptor will do: the one that was pickled may have been closed.
        for directory in ("/proc/self/fd", f"/proc/{self.pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                for name in os.listdir(directory):
                    key_fd = self._open_if_key(f"{directory}/{name}")
                    if key_fd is not None:
                        return key_fd
        raise StaleError(errno.ESTALE, f"The pool has no name, and process {self.pid}, which "
                         "pickled it, has closed it: keep it open there, or give it a key file.")


def _identity(fd: int) -> tuple[int, int]:
    status = os.fstat(fd)
    return status.st_dev, status.st_ino


def _can_be_reopened(key_fd: int, readonly: bool) -> bool:
    """Not if we are undumpable, as after setuid(), or if the key is another user's."""
    return (os.access(f"/proc/self/fd/{key_fd}", os.R_OK | (0 if readonly else os.W_OK))
            and os.stat("/proc/self/fd").st_uid == os.geteuid())


def pass_key(key_fd: int, readonly: bool) -> PassedKey:
    from multiprocessing import context, reduction

    # A process that is being started inherits the descriptor. For any other, DupFd() makes a
    # copy that stays open until the pickle is loaded, which may be never.
    if context.get_spawning_popen() is None and _can_be_reopened(key_fd, readonly):
        return KeyInProcess(key_fd, readonly)
    passed: PassedKey = reduction.DupFd(key_fd)
    return passed

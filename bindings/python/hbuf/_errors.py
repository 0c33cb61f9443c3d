# SPDX-License-Identifier: MIT
"""The exceptions. Each is also the built-in one that its errno would give."""

import errno


class Error(OSError):
    """A failure in the library, with its errno and its sentence."""


class NoModuleError(Error):
    """The kernel module is not loaded."""


class NoServerError(Error, ConnectionError):
    """No server listens on the socket, or the pool's server has stopped."""


class NotFoundError(Error, FileNotFoundError):
    """Nothing has that path, name or index."""


class ExistsError(Error, FileExistsError):
    """It exists already, or with other parameters."""


class DeniedError(Error, PermissionError):
    """The device or the key file is closed to this user, or the client is read-only."""


class FullError(Error):
    """The pool or table is full, or a quota is used up."""


class LimitError(Error):
    """A limit of this user or process is reached, which a larger pool would not help."""


class StaleError(Error):
    """The handle names nothing any more."""


class ClosedError(Error):
    """The object is closed or sent, or belongs to another client or process."""


class RemovedError(Error):
    """The table, channel, queue or key file was removed while open."""


class WouldBlockError(Error, BlockingIOError):
    """The call would have to wait, and its timeout is 0."""


class TimedOutError(Error, TimeoutError):
    """The timeout ran out."""


class NoReceiversError(Error, BrokenPipeError):
    """Every receiver has gone."""


class SenderDiedError(Error, ConnectionResetError):
    """The stream has ended, and one of its senders crashed or aborted."""


class WrongTypeError(Error):
    """The channel carries another type than this end expects."""


class ReceiverDiedError(Error):
    """The receiver died while it had the request, and may have done part of the work."""


class NoReplyError(Error):
    """The request was released or dropped with no reply."""


class FrameError(Error, ValueError):
    """The message is not a frame, or the frame does not fit its buffers."""


class BatchError(ValueError):
    """These arrays cannot be a batch, or this message is not one."""


_CLASSES: dict[int, type[Error]] = {
    errno.ENODEV: NoModuleError,
    errno.ECONNREFUSED: NoServerError,
    errno.ESHUTDOWN: NoServerError,
    errno.ENOENT: NotFoundError,
    errno.EEXIST: ExistsError,
    errno.EACCES: DeniedError,
    errno.EPERM: DeniedError,
    errno.EROFS: DeniedError,
    errno.ENOSPC: FullError,
    errno.EDQUOT: FullError,
    errno.ENOBUFS: LimitError,
    errno.ETOOMANYREFS: LimitError,
    errno.ENFILE: LimitError,
    errno.EADDRNOTAVAIL: LimitError,
    errno.ESTALE: StaleError,
    errno.EBADF: ClosedError,
    errno.EIDRM: RemovedError,
    errno.EAGAIN: WouldBlockError,
    errno.ETIMEDOUT: TimedOutError,
    errno.EPIPE: NoReceiversError,
    errno.ECONNRESET: SenderDiedError,
    errno.EPROTOTYPE: WrongTypeError,
    errno.EOWNERDEAD: ReceiverDiedError,
    errno.ENOMSG: NoReplyError,
    errno.EBADMSG: FrameError,
    errno.EPROTONOSUPPORT: FrameError,
}


def make_error(number: int, sentence: bytes) -> Error:
    text = sentence.decode(errors="backslashreplace")
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return _CLASSES.get(number, Error)(number, text)

# SPDX-License-Identifier: MIT
"""What a channel's senders, receivers and callers have in common."""

from typing import NamedTuple, NoReturn

from . import _native
from ._batch import Batch
from ._closing import Closing
from ._native import Buffer


class ChannelStats(NamedTuple):
    """The state of a receiver's queue; for a sender, of all of them."""

    sent: int
    redelivered: int
    abandoned: int
    dropped: int
    queued: int
    held: int
    crashed_senders: int
    senders: int
    receivers: int


class End(Closing[_native.End]):
    def fileno(self) -> int:
        """A descriptor that is ready when a call need not wait. An embedded pool has none."""
        return self._native.fd()

    def stats(self) -> ChannelStats:
        return ChannelStats(*self._native.stat())

    @property
    def type(self) -> str | None:
        """What the channel carries, if any end has said."""
        return self._native.type_name().decode(errors="backslashreplace") or None

    def __reduce__(self) -> NoReturn:
        raise TypeError("an end stays in its process: pass the Channel, and open an end there")


def buffer_of(message: Buffer | Batch) -> Buffer:
    if isinstance(message, Buffer):
        return message
    if not isinstance(message, Batch):
        raise TypeError(f"a message is a Buffer or a Batch, not {type(message).__name__}: "
                        "Pool.copy(), Pool.copy_batch() and Pool.frame() make those, and "
                        "send_object() takes anything")
    return message.buffer

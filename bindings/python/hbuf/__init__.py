# SPDX-License-Identifier: MIT
"""Buffers and NumPy arrays that pass between processes with no copy.

Start with Pool.create() or Pool.open(), inside "with hbuf.serve():" where there is no kernel
module. A size is a number or text such as "64M". A timeout is in seconds: None waits for ever,
and 0 not at all.
"""

from typing import TYPE_CHECKING

from . import _native
from ._batch import Batch
from ._call import Caller
from ._channel import Channel, Receiver, Sender
from ._end import ChannelStats
from ._errors import (
    BatchError, ClosedError, DeniedError, Error, ExistsError, FrameError, FullError, LimitError,
    NoModuleError, NoReceiversError, NoReplyError, NoServerError, NotFoundError,
    ReceiverDiedError, RemovedError, SenderDiedError, StaleError, TimedOutError, WouldBlockError,
    WrongTypeError,
)
from ._frame import Frame, Plane
from ._native import Buffer, handle_index
from ._pool import Pool, PoolStats
from ._serve import serve
from ._table import BufferTable, Table

if TYPE_CHECKING:
    from ._executor import Executor
else:
    def __getattr__(name: str) -> object:
        """The executor needs modules that would double the time of every import of hbuf."""
        if name != "Executor":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._executor import Executor

        Executor.__module__ = __name__
        return Executor

    def __dir__() -> list[str]:
        return sorted({*globals(), "Executor"})

__all__ = [
    "Batch", "BatchError", "Buffer", "BufferTable", "Caller", "Channel", "ChannelStats",
    "ClosedError", "DeniedError", "Error", "Executor", "ExistsError", "Frame", "FrameError",
    "FullError", "LimitError", "NoModuleError", "NoReceiversError", "NoReplyError",
    "NoServerError", "NotFoundError", "Plane", "Pool", "PoolStats", "Receiver",
    "ReceiverDiedError", "RemovedError", "Sender", "SenderDiedError", "StaleError", "Table",
    "TimedOutError", "WouldBlockError", "WrongTypeError", "handle_index", "serve",
]

__version__ = _native.VERSION

# Tracebacks and pickles then use the public names.
for _name in __all__:
    if _name in globals() and globals()[_name].__module__ != __name__:
        globals()[_name].__module__ = __name__

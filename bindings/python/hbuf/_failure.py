# SPDX-License-Identifier: MIT
"""Telling a sender that has finished from one that an exception cut short."""

import atexit
import opcode
import sys
from types import FrameType

from . import _native

# They catch what a thread's or a worker's function leaves uncaught.
_RUNNERS = ("threading", "multiprocessing.process")
_END_OF_EXCEPT = opcode.opmap["POP_EXCEPT"]


def is_failure(exception: object) -> bool:
    """Closing a generator and sys.exit(0) are orderly ways to leave a block."""
    if isinstance(exception, SystemExit):
        return exception.code not in (None, 0)
    return exception is not None and not isinstance(exception, GeneratorExit)


def drops_uncaught_exception(frame: FrameType | None) -> bool:
    """Whether frame is discarding the exception that ended a thread or a worker.

    Its traceback kept the failed function's variables until now. No hook sees this moment,
    and sys.exc_info() has already been cleared.
    """
    return (frame is not None and frame.f_globals.get("__name__") in _RUNNERS
            and frame.f_code.co_code[frame.f_lasti] == _END_OF_EXCEPT)


@atexit.register
def _check_exit() -> None:
    # An uncaught exception is left in last_value, but does not end an interactive session.
    if is_failure(getattr(sys, "last_value", None)) and not hasattr(sys, "ps1"):
        _native.announce_failure()

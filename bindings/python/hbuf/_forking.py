# SPDX-License-Identifier: MIT
"""Forks whose children take no references."""

import contextlib
from collections.abc import Iterator

from . import _native


@contextlib.contextmanager
def borrowing() -> Iterator[None]:
    """A child that this thread forks meanwhile takes a reference to a Buffer only on using it."""
    _native.set_borrowing(True)
    try:
        yield
    finally:
        _native.set_borrowing(False)

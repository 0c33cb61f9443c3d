# SPDX-License-Identifier: MIT
"""Tables of numbers and of buffers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Generic, TypeVar

from . import _native
from ._closing import Closing
from ._errors import StaleError
from ._native import Buffer

Value = TypeVar("Value", int, Buffer)


class Entries(Closing[_native.Table], Generic[Value]):
    def insert(self, value: Value, *, persist: bool = False, cyclic: bool = False) -> int:
        """Add an entry at the lowest free index, or with cyclic the next, and return its handle.

        The entry goes with this client, unless persist is set.
        """
        return self._native.insert(value, (_native.INSERT_PERSIST if persist else 0)
                                   | (_native.INSERT_CYCLIC if cyclic else 0))

    def set(self, index: int, value: Value, *, persist: bool = False, replace: bool = True) -> int:
        """Fill an index, and return the entry's handle."""
        return self._native.set(index, value, _native.INSERT_PERSIST if persist else 0, replace)

    @property
    def max_entries(self) -> int:
        return self._native.stat()[1]

    def __len__(self) -> int:
        return self._native.stat()[0]

    def __contains__(self, handle: int) -> bool:
        try:
            self._native.lookup(handle)
        except StaleError:
            return False
        return True

    def __iter__(self) -> Iterator[int]:
        """The entries' handles in order of index. The table may change meanwhile."""
        handle = self._native.next(0)
        while handle:
            yield handle
            handle = self._native.next(_native.handle_index(handle) + 1)


class Table(Entries[int]):
    """Unsigned 64-bit numbers, by handle or by index."""

    @classmethod
    def private(cls, max_entries: int = 0) -> Table:
        """A table for this process alone, which needs no pool."""
        return cls(_native.private_table(max_entries))

    def lookup(self, handle: int) -> int:
        return self._native.lookup(handle)

    def at(self, index: int) -> int:
        return self._native.at(index)

    def remove(self, handle: int) -> int:
        """Remove an entry, and return its value."""
        return self._native.remove(handle)

    def remove_at(self, index: int) -> int:
        return self._native.remove_at(index)


class BufferTable(Entries[Buffer]):
    """Buffers, by handle or by index. Each entry keeps its buffer, and so does each reader."""

    def __init__(self, native: _native.Table, client: _native.Client) -> None:
        super().__init__(native)
        self._client = client

    def lookup(self, handle: int) -> Buffer:
        return self._client.get(self._native.lookup(handle))

    def at(self, index: int) -> Buffer:
        """The buffer that is there now. With set(), this makes a latest-value slot."""
        return self._native.buffer_at(index)

    def remove(self, handle: int) -> None:
        self._native.remove(handle)

    def remove_at(self, index: int) -> None:
        self._native.remove_at(index)

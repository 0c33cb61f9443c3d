# SPDX-License-Identifier: MIT
"""Named arrays in one buffer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ._native import Buffer

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Batch(Mapping[str, "NDArray[Any]"]):
    """A dict of NumPy arrays that lie in one buffer, with their names, shapes and dtypes.

    Pool.batch() makes a new one. Batch(buffer) reads one that was received, or raises BatchError.
    """

    def __init__(self, buffer: Buffer) -> None:
        from . import _layout  # Only batches need NumPy.

        self.buffer = buffer
        self._arrays = _layout.arrays(buffer)

    @property
    def tag(self) -> int:
        """The sender's word."""
        return self.buffer.tag

    @property
    def closed(self) -> bool:
        return self.buffer.closed

    def close(self) -> None:
        """Give the memory back, as soon as none of its arrays is left."""
        self._arrays = {}
        self.buffer.close()

    def _open_arrays(self) -> dict[str, NDArray[Any]]:
        len(self.buffer)  # Raises if it is closed or sent, and says which.
        return self._arrays

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._open_arrays()[name]

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        """Copy into the array of that name, or raise BatchError if the value does not fit."""
        from . import _layout

        _layout.assign(name, self[name], value)

    def __iter__(self) -> Iterator[str]:
        return iter(self._open_arrays())

    def __len__(self) -> int:
        return len(self._open_arrays())

    def __enter__(self) -> Batch:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self.closed:
            return "<hbuf.Batch, closed>"
        fields = (f"{name!r}: {array.dtype}{list(array.shape)}" for name, array in self.items())
        return f"<hbuf.Batch {{{', '.join(fields)}}}>"

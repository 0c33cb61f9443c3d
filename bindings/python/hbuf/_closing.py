# SPDX-License-Identifier: MIT
"""What pools, ends and tables have in common."""

from typing import Generic, TypeVar

from . import _native

Native = TypeVar("Native", _native.Client, _native.End, _native.Table)
Self = TypeVar("Self")


class Closing(Generic[Native]):
    """Closed by close(), at the end of a with block, or when nothing refers to it."""

    def __init__(self, native: Native) -> None:
        if not isinstance(native, (_native.Client, _native.End, _native.Table)):
            raise TypeError(f"a {type(self).__name__} is not made directly: start with "
                            "Pool.create(), Pool.open() or Pool.embedded()")
        self._native: Native = native

    @property
    def closed(self) -> bool:
        return self._native.is_closed()

    def close(self) -> None:
        """Close it, and end any wait on it with ClosedError. Buffers and arrays stay good."""
        self._native.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

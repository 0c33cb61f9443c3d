# SPDX-License-Identifier: MIT
"""Pictures, in the description that C and GStreamer share."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from . import _native
from ._native import Buffer

NO_TIME = 2**64 - 1


@dataclasses.dataclass(frozen=True)
class Plane:
    """Rows that are stride bytes apart. To write a frame, a size of 0 is the rest of the buffer."""

    buffer: Buffer
    stride: int = 0
    offset: int = 0
    size: int = 0

    @property
    def data(self) -> memoryview:
        """The plane's bytes. For one in a dma-buf, map buffer.export() instead."""
        if not len(self.buffer) and self.buffer.kind != "pool":
            raise ValueError("the plane is in a dma-buf: map the descriptor from buffer.export()")
        return self.buffer[self.offset:self.offset + self.size if self.size else None]


def header(fourcc: str, width: int, height: int, modifier: int, times: Iterable[int | None],
           user_type: int) -> tuple[int, ...]:
    if not isinstance(fourcc, str) or len(fourcc) > 4 or not fourcc.isascii():
        raise ValueError(f"a fourcc is up to four ASCII characters, such as 'NV12', not {fourcc!r}")
    code = int.from_bytes(fourcc.ljust(4).encode(), "little") if fourcc else 0
    return (code, width, height, modifier, *(NO_TIME if time is None else time for time in times),
            user_type)


class Frame:
    """What a message from Pool.frame(), from C or from hbufsink says about its picture.

    Frame(message) checks it against its buffers, or raises FrameError. Times are nanoseconds, or
    None. The fourcc is a DRM format's, or "" for bytes that are not pixels. If there is a fence,
    wait until its export() is readable before reading the planes.
    """

    TYPE = _native.FRAME_TYPE

    def __init__(self, message: Buffer) -> None:
        numbers, planes, self.fence, self.user = _native.read_frame(message)
        code, self.width, self.height, self.modifier, *times, self.user_type = numbers
        self.buffer = message
        self.fourcc = code.to_bytes(4, "little").decode("latin-1").rstrip(" \0")
        self.captured, self.pts, self.dts, self.duration = (
            None if time == NO_TIME else time for time in times)
        self.captured = self.captured or None
        self.planes = tuple(Plane(buffer, stride, offset, size)
                            for buffer, offset, size, stride in planes)

    def close(self) -> None:
        """Give the memory back, as soon as no view of it is left."""
        for plane in self.planes:
            plane.buffer.close()
        if self.fence:
            self.fence.close()
        self.buffer.close()

    def __enter__(self) -> Frame:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<hbuf.Frame {self.fourcc!r}, {self.width}x{self.height}>"

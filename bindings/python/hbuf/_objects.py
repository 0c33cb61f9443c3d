# SPDX-License-Identifier: MIT
"""Any object as one message. Documentation/reference/formats.rst has the format."""

from __future__ import annotations

import errno
import io
import pickle
import struct
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from . import _arrays, _native
from ._batch import Batch
from ._errors import Error, FullError, TimedOutError
from ._native import Buffer

MAGIC = b"hbufobjt"
VERSION = 1
HEADER = struct.Struct("<8sII")
PART = struct.Struct("<IQQ")
# As a part's length: the attachment itself, as a Buffer.
WHOLE = (1 << 64) - 1

# In Client.stat().
_OWN_QUOTA = 9

ALIGNMENT, UNIT = 64, 4096
# Smaller parts share buffers, up to the size that any pool's segments have.
SMALL, SHARED = 64 << 10, 2 << 20
# A message can have 1024 attachments. Beyond this many, parts are copied, and share buffers.
MANY = 256


@dataclass
class Part:
    """Data out of band: either in a buffer already, or to be written by fill."""

    length: int
    buffer: Buffer | None = None
    offset: int = 0
    fill: Callable[[memoryview], object] | None = None
    whole: bool = False


def _copy_of(data: Any) -> Callable[[memoryview], None]:
    return lambda view: view.__setitem__(slice(None), data)


class _Pickler(pickle.Pickler):
    """Lists the parts of an object, and allocates nothing."""

    def __init__(self, file: io.BytesIO, client: _native.Client, parts: list[Part]) -> None:
        # No cycle may keep the parts, so the callback does not refer to self.
        self.finder = _Finder(client, parts)
        super().__init__(file, 5, buffer_callback=self.finder.take)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Batch):
            return Batch, (value.buffer,)
        if isinstance(value, Buffer):
            return load_buffer, (self.finder.stand_in(self.finder.whole(value)),)
        strided = _arrays.describe(value)
        if not isinstance(strided, _arrays.Strided):
            return strided or NotImplemented

        before, length = strided.extent()
        part, strides = self.finder.in_pool(strided.address - before, length), strided.strides
        if not part:
            before, (strides, length), copy_to = 0, strided.dense(), strided.copy_to
            part = Part(length, fill=lambda view: copy_to(view, strides))
        return strided.load, (self.finder.stand_in(part), before, strided.shape, strides,
                              *strided.details)


class _Finder:
    """Tells data that is in the pool from data that has to be copied."""

    def __init__(self, client: _native.Client, parts: list[Part]) -> None:
        self.client = client
        self.parts = parts
        self.found: dict[int, Buffer] = {}
        self.pending: Part | None = None

    def in_pool(self, address: int, length: int) -> Part | None:
        located = self.client.locate(address, length)
        if not located:
            return None
        handle = located[0].publish()
        if handle not in self.found and len(self.found) >= MANY:
            return None
        return Part(length, self.found.setdefault(handle, located[0]), located[1])

    def whole(self, buffer: Buffer) -> Part:
        view = buffer.data
        located = self.client.locate(_native.address_of(view), len(view))
        if located and len(located[0]) == len(view) and located[0].publish() == buffer.publish():
            return Part(len(view), located[0], whole=True)
        if buffer.kind != "pool":
            raise pickle.PicklingError("an import can go only through its own pool")
        return Part(len(view), fill=_copy_of(view), whole=True)

    def stand_in(self, part: Part) -> pickle.PickleBuffer:
        """The first argument of a reduction, which is therefore the next that take() gets."""
        self.pending = part
        return pickle.PickleBuffer(bytearray())

    def take(self, data: pickle.PickleBuffer) -> None:
        part, self.pending = self.pending, None
        if not part:
            view = data.raw()
            part = (self.in_pool(_native.address_of(view), len(view))
                    or Part(len(view), fill=_copy_of(view)))
        self.parts.append(part)


def load_buffer(buffer: Buffer) -> Buffer:
    """Pickles name this."""
    return buffer


def pauses() -> Iterator[float]:
    """Seconds between attempts to get several buffers at once, which no wait can do."""
    pause = 0.0005
    while True:
        yield pause
        pause = min(2 * pause, 0.05)


class Parcel:
    """An object that has been pickled, and that keeps what it has in the pool. pack() copies."""

    def __init__(self, client: _native.Client, value: object, least: int = 0) -> None:
        file = io.BytesIO()
        self.client = client
        self.parts: list[Part] = []
        _Pickler(file, client, self.parts).dump(value)
        self.pickle = file.getvalue()
        self.length = max(HEADER.size + PART.size * len(self.parts) + len(self.pickle), least)
        self.sizes: list[int] = []
        self.places: dict[int, int] = {}
        self._place_copies()

    def _place_copies(self) -> None:
        """Gives the sizes of the new buffers, and for each copy, one of them and an offset."""
        copies = [(number, part) for number, part in enumerate(self.parts) if part.fill]
        small, shared = SMALL if len(copies) <= MANY else SHARED, -1
        for number, part in copies:
            start = -(-self.sizes[shared] // ALIGNMENT) * ALIGNMENT if shared >= 0 else SHARED
            shares = part.length < small and not part.whole
            if shares and start + part.length < SHARED:
                self.places[number], part.offset = shared, start
                self.sizes[shared] = start + part.length
                continue
            self.places[number] = len(self.sizes)
            shared = len(self.sizes) if shares else shared
            self.sizes.append(part.length)

    def _allocate(self, timeout: float | None) -> list[Buffer]:
        """Waits only while it has nothing, so that two senders cannot each have half."""
        sizes = [*self.sizes, self.length]
        buffers: dict[int, Buffer] = {}
        try:
            for place in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
                buffers[place] = self.client.alloc(sizes[place], 0, 0, 0, 0 if buffers else timeout)
            return [buffers[place] for place in range(len(sizes))]
        finally:
            buffers.clear()  # An exception's traceback keeps this frame.

    def _check_fit(self) -> None:
        """Raises if there would be no room even with all else in the pool released."""
        (segment, whole), quota = self.client.geometry(), self.client.stat()[_OWN_QUOTA]
        kept = {part.buffer.publish(): len(part.buffer) for part in self.parts if part.buffer}
        new = [*self.sizes, self.length]
        if quota and sum(new) > quota:
            raise Error(errno.EFBIG, f"The object takes {sum(new)} bytes, and this client's quota "
                        f"is {quota}: raise that.") from None
        sizes = sorted([*new, *kept.values()], reverse=True)
        gaps = [min(segment, whole - start) for start in range(0, whole, segment)]
        for size in sizes:
            place = next((place for place, gap in enumerate(gaps) if gap >= size), None)
            if place is None:
                raise Error(errno.EFBIG, f"The object's {sum(sizes)} bytes cannot fit a pool of "
                            f"{whole}, in segments of {segment}: create it larger.") from None
            gaps[place] -= size if size < UNIT else -(-size // UNIT) * UNIT

    def _wait_for_buffers(self, timeout: float | None) -> list[Buffer]:
        try:
            return self._allocate(0)
        except FullError:
            self._check_fit()
            if timeout == 0:
                raise
        deadline, delays = time.monotonic() + (timeout or 0), pauses()
        while True:
            try:
                return self._allocate(timeout)
            except FullError as error:
                pause = next(delays)
                if timeout is not None:
                    timeout = deadline - time.monotonic() - pause
                    if timeout <= 0:
                        raise TimedOutError(errno.ETIMEDOUT, error.strerror) from None
            time.sleep(pause)

    def pack(self, timeout: float | None) -> Buffer:
        """The message, as a new buffer."""
        *buffers, message = self._wait_for_buffers(timeout)
        try:
            attached: dict[int, int] = {}
            while not self._attach(message, buffers, attached):
                message = self.client.alloc(self.length, 0, 0, 0, timeout)
            self._write(message.data, buffers, attached)
            return message
        except BaseException:
            message.close()
            raise
        finally:
            buffers.clear()

    def _buffer(self, number: int, buffers: list[Buffer]) -> Buffer:
        return self.parts[number].buffer or buffers[self.places[number]]

    def _attach(self, message: Buffer, buffers: list[Buffer], attached: dict[int, int]) -> bool:
        """False if another thread's fork has published the message, which ends attaching."""
        attached.clear()
        try:
            for number in range(len(self.parts)):
                buffer = self._buffer(number, buffers)
                if id(buffer) not in attached:
                    attached[id(buffer)] = message.attach(buffer)
        except Error as error:
            if error.errno != errno.EALREADY:
                raise
            return False
        return True

    def _write(self, view: memoryview, buffers: list[Buffer], attached: dict[int, int]) -> None:
        HEADER.pack_into(view, 0, MAGIC, VERSION, len(self.parts))
        for number, part in enumerate(self.parts):
            buffer = self._buffer(number, buffers)
            if part.fill:
                part.fill(buffer[part.offset:part.offset + part.length])
            PART.pack_into(view, HEADER.size + number * PART.size, attached[id(buffer)],
                           part.offset, WHOLE if part.whole else part.length)
        start = HEADER.size + len(self.parts) * PART.size
        view[start:start + len(self.pickle)] = self.pickle


def _read_parts(message: Buffer) -> tuple[list[Buffer | memoryview], int]:
    """Also gives where the pickle starts."""
    if len(message) < HEADER.size or message[:len(MAGIC)] != MAGIC:
        raise pickle.UnpicklingError(f"the message, of {len(message)} bytes, is not from "
                                     "send_object()")
    _, version, count = HEADER.unpack_from(message.data)
    if version != VERSION:
        raise pickle.UnpicklingError(f"the object is of version {version}, and this package "
                                     f"reads version {VERSION}")
    end = HEADER.size + count * PART.size
    if end > len(message):
        raise pickle.UnpicklingError("the object is cut short")
    attachments = message.attachments() if count else []
    parts: list[Buffer | memoryview] = []
    for place, offset, length in PART.iter_unpack(bytes(message[HEADER.size:end])):
        if place >= len(attachments) or (length != WHOLE
                                         and offset + length > len(attachments[place])):
            raise pickle.UnpicklingError("the object lacks an attachment that it names")
        buffer = attachments[place]
        parts.append(buffer if length == WHOLE else buffer[offset:offset + length])
    return parts, end


def unpack(message: Buffer) -> Any:
    """The object, whose arrays keep their own buffers and not the message."""
    parts, start = _read_parts(message)
    try:
        with message[start:] as data:
            return pickle.loads(data, buffers=parts)
    except EOFError as error:
        # That would pass for the end of the stream.
        raise pickle.UnpicklingError("the object is cut short") from error

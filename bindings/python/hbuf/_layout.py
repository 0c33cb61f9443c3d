# SPDX-License-Identifier: MIT
"""Where a batch's arrays lie in its message. Documentation/guides/python.rst gives the format.

Offsets are worked out and never read, so no message can make two arrays overlap.
"""

import functools
import json
import math
import operator
import re
import struct
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy
from numpy.typing import ArrayLike, NDArray

from ._errors import BatchError
from ._native import Buffer
from ._plain import check_array

# A shape and a dtype. Exact types would refuse a dict that mixes their forms, as most do.
Spec = Mapping[str, tuple[Any, Any]]

MAGIC = b"hbufbtch"
VERSION = 1
PREFIX = struct.Struct("<8sII")
MAX_DESCRIPTION = 1 << 16
MAX_DIMENSIONS = 32
MAX_BYTES = 1 << 30
ALIGNMENT = 64
USER_DEFINED = 2  # of dtype.isbuiltin

# Only these reach NumPy's parser. Its other forms include pointers to objects.
PLAIN_DTYPE = re.compile(
    r"[<>|][biufcSUV][1-9][0-9]{0,7}|[<>][mM]8(\[([1-9][0-9]{0,8})?[A-Za-z]{1,2}\])?")


class Field(NamedTuple):
    name: str
    dtype: numpy.dtype[Any]
    shape: tuple[int, ...]
    offset: int


class Layout(NamedTuple):
    header: bytes
    fields: tuple[Field, ...]
    size: int


def _dtype(name: str, text: object) -> numpy.dtype[Any]:
    try:
        if isinstance(text, str) and PLAIN_DTYPE.fullmatch(text):
            return numpy.dtype(text)
    except TypeError:
        pass
    raise BatchError(f"{name!r} has the dtype {text!r}, but a batch holds only numbers, times "
                     "and strings of a fixed length")


def _shape(name: str, shape: object) -> tuple[int, ...]:
    if (isinstance(shape, list) and len(shape) <= MAX_DIMENSIONS
            and all(type(length) is int and length >= 0 for length in shape)
            and math.prod(length or 1 for length in shape) <= MAX_BYTES):
        return tuple(shape)
    raise BatchError(f"{name!r} has the shape {shape!r}, but needs up to {MAX_DIMENSIONS} lengths "
                     "from 0 up that fit in 1 GiB")


def _check_length(length: int) -> None:
    if length > MAX_DESCRIPTION:
        raise BatchError(f"the names, shapes and dtypes take {length} bytes, "
                         f"and the limit is {MAX_DESCRIPTION}")


@functools.lru_cache(maxsize=64)
def _parse(description: bytes) -> Layout:
    try:
        entries = json.loads(description.decode())
    except (ValueError, RecursionError) as error:
        raise BatchError(f"the batch's description is not JSON: {error}") from None
    if not isinstance(entries, list):
        raise BatchError("the batch's description is not a list")

    header = PREFIX.pack(MAGIC, VERSION, len(description)) + description
    fields: dict[str, Field] = {}
    size = len(header)
    for entry in entries:
        if not (isinstance(entry, list) and len(entry) == 3 and isinstance(entry[0], str)):
            raise BatchError("each array needs a name that is a string, a dtype and a shape")
        name = entry[0]
        if name in fields:
            raise BatchError(f"the batch has two arrays named {name!r}")
        field = Field(name, _dtype(name, entry[1]), _shape(name, entry[2]),
                      size + -size % ALIGNMENT)
        fields[name] = field
        size = field.offset + field.dtype.itemsize * math.prod(field.shape)
    return Layout(header, tuple(fields.values()), size)


def plan(spec: Spec) -> Layout:
    """The layout for these shapes and dtypes, checked just as its receiver will check it."""
    entries = []
    for name, (shape, dtype_like) in spec.items():
        dtype = numpy.dtype(dtype_like)
        lengths = shape if isinstance(shape, Iterable) else (shape,)
        # The short form of a structured dtype, or of another package's, would pass for plain bytes.
        plain = dtype.names is None and not dtype.shape and dtype.isbuiltin != USER_DEFINED
        text = dtype.str if plain else str(dtype)
        entries.append((name, text, [operator.index(length) for length in lengths]))
    description = json.dumps(entries).encode()
    _check_length(len(description))
    return _parse(description)


def read(data: memoryview) -> Layout:
    """A message's layout. Each byte is read once, as its sender may still be writing."""
    if len(data) < PREFIX.size:
        raise BatchError("the message is too short to be a batch")
    magic, version, length = PREFIX.unpack(bytes(data[:PREFIX.size]))
    if magic != MAGIC:
        raise BatchError("the message is not a batch")
    if version != VERSION:
        raise BatchError(f"the batch's layout is version {version}, and this package "
                         f"reads version {VERSION}")
    _check_length(length)
    if PREFIX.size + length > len(data):
        raise BatchError("the message ends within the batch's description")
    layout = _parse(bytes(data[PREFIX.size:PREFIX.size + length]))
    if layout.size > len(data):
        raise BatchError(f"the batch needs {layout.size} bytes, and the message has {len(data)}")
    return layout


def arrays(buffer: Buffer) -> dict[str, NDArray[Any]]:
    data = buffer.data
    # Unlike a view, the object behind it cannot be released while an array refers to it.
    memory: Any = data.obj
    return {field.name: numpy.ndarray(field.shape, field.dtype, memory, field.offset)
            for field in read(data).fields}


def source(name: str, value: ArrayLike) -> NDArray[Any]:
    """The array to copy from, unless a batch would lose part of it."""
    check_array(value, repr(name), BatchError)
    array = numpy.asanyarray(value)
    if array is not value:
        check_array(array, repr(name), BatchError)  # What its __array__() gave.
    return numpy.asarray(array)


def _misfit(array: NDArray[Any], dtype: numpy.dtype[Any]) -> object:
    """An integer that would wrap around in dtype, or a string that it would cut short; or None."""
    if not array.size or numpy.can_cast(array.dtype, dtype):
        return None
    if array.dtype.kind in "iu" and dtype.kind in "iu":
        limits = numpy.iinfo(dtype)
        extremes = int(array.min()), int(array.max())
        return next((number for number in extremes if not limits.min <= number <= limits.max), None)
    if array.dtype.kind in "SU" and dtype.kind in "SU":
        longest = array.flat[numpy.char.str_len(array).argmax()]
        return longest if len(longest) > dtype.itemsize // (4 if dtype.kind == "U" else 1) else None
    return None


def assign(name: str, target: NDArray[Any], value: ArrayLike) -> None:
    misfit = _misfit(source(name, value), target.dtype)
    if misfit is not None:
        raise BatchError(f"{misfit!r} does not fit in {name!r}, whose dtype is {target.dtype}")
    # Not from the source array, whose guessed dtype may have rounded the numbers of a list.
    target[...] = value

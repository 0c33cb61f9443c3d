# SPDX-License-Identifier: MIT
"""What may be copied into a pool: only data whose bytes are the whole of it."""

import re
import sys
from typing import Any

_SCALARS = {bool, int, float, complex, str, bytes}

# In the buffer protocol's formats. A "Z" before the letter of a float is a complex number.
_FIELD_NAME = re.compile(r":[^:]*:")
_POINTER = re.compile(r"[Oz&X]|Z(?![efdg])")


def _loss(value: Any, numpy: Any) -> str | None:
    """What a copy of an array's elements would leave behind, and what to do about it."""
    if isinstance(value, (list, tuple)):
        if _SCALARS.issuperset(map(type, value)):
            return None
        return next(filter(None, (_loss(item, numpy) for item in value)), None)
    if type(value) is numpy.ndarray or not isinstance(value, numpy.ndarray):
        return None
    # Unlike is_masked(), this copes with the mask of a structured dtype.
    if isinstance(value, numpy.ma.MaskedArray) and 1 in numpy.ma.getmask(value).tobytes():
        return ("is a masked array, whose mask would be lost: give its filled(), or its data "
                "and its mask as two arrays")
    # The other attributes of NumPy's own subclasses do not change what the elements mean.
    if type(value) in (numpy.ma.MaskedArray, numpy.matrix, numpy.memmap):
        return None
    if getattr(value, "__dict__", None) or getattr(value, "__slots__", None):
        return (f"is a {type(value).__name__}, whose attributes would be lost: give "
                "numpy.asarray() of it to copy only the elements")
    return None


def check_array(value: object, name: str = "the data",
                error: type[ValueError] = ValueError) -> None:
    """Refuse an array, or a list of them, that is more than its elements."""
    numpy = sys.modules.get("numpy")  # There can be no array before it is imported.
    loss = hasattr(numpy, "ndarray") and _loss(value, numpy)
    if loss:
        raise error(f"{name} {loss}")


def plain_view(data: Any) -> memoryview:
    """A view of a bytes-like object, whose bytes will mean the same in another process."""
    view = memoryview(data)
    check_array(data)
    if view.format != "B" and _POINTER.search(_FIELD_NAME.sub("", view.format)):
        raise ValueError("the data holds pointers to objects, and not the objects themselves: "
                         "convert it to numbers or strings of a fixed length, or serialise it")
    return view

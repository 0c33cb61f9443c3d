# SPDX-License-Identifier: MIT
"""How arrays and tensors are described in a pickle whose data lies in a pool.

Pickles name the load_ functions, so those cannot change.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Reduction = tuple[Callable[..., Any], tuple[Any, ...]]


class Strided(NamedTuple):
    """An array or a tensor, with strides in bytes. The details are load's last arguments."""

    address: int
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    load: Callable[..., Any]
    details: tuple[Any, ...]
    copy_to: Callable[[memoryview, tuple[int, ...]], object]

    def extent(self) -> tuple[int, int]:
        """How far its lowest byte lies before its first element, and its length from there."""
        reaches = [(count - 1) * stride for count, stride in zip(self.shape, self.strides)]
        before = -sum(min(reach, 0) for reach in reaches)
        return before, before + sum(max(reach, 0) for reach in reaches) + self.itemsize

    def dense(self) -> tuple[tuple[int, ...], int]:
        """The strides and the length of a copy with no gaps, and its axes in the same order."""
        strides, size = [0] * len(self.shape), self.itemsize
        axes = range(len(self.shape))
        if all(self.strides):
            order = sorted(axes, key=lambda axis: (abs(self.strides[axis]), self.shape[axis] > 1,
                                                   -axis))
        else:
            order = list(reversed(axes))
        for axis in order:
            strides[axis] = size
            size *= self.shape[axis]
        return tuple(strides), size


def load_array(view: memoryview, offset: int, shape: Sequence[int], strides: Sequence[int],
               kind: Any, dtype: Any, writeable: bool) -> Any:
    import numpy

    array = numpy.ndarray.__new__(kind, shape, dtype, view, offset, strides)
    if not writeable:
        array.flags.writeable = False
    return array


def load_masked(data: Any, mask: Any, fill_value: Any, hard_mask: bool) -> Any:
    import numpy

    masked: Any = numpy.ma.MaskedArray
    return masked(data, numpy.ma.nomask if mask is None else mask, fill_value=fill_value,
                  hard_mask=hard_mask, shrink=False)


def load_tensor(view: memoryview, offset: int, shape: Sequence[int], strides: Sequence[int],
                dtype: Any, requires_grad: bool) -> Any:
    import torch

    flat = torch.frombuffer(view, dtype=dtype, offset=offset)
    steps = [stride // flat.element_size() for stride in strides]
    return flat.as_strided(shape, steps).detach().requires_grad_(requires_grad)


def _describe_array(array: Any, numpy: Any) -> Strided | Reduction | None:
    kind = type(array)
    if kind is numpy.ma.MaskedArray:
        mask = None if array.mask is numpy.ma.nomask else array.mask
        return load_masked, (array.data, mask, array._fill_value, array.hardmask)
    pickles_itself = any(getattr(kind, name) is not getattr(numpy.ndarray, name)
                         for name in ("__reduce__", "__reduce_ex__", "__setstate__"))
    if pickles_itself or array.dtype.hasobject or not array.nbytes:
        return None

    def copy_to(view: memoryview, strides: tuple[int, ...]) -> None:
        copy = load_array(view, 0, array.shape, strides, numpy.ndarray, array.dtype, True)
        copy[...] = numpy.asarray(array)

    return Strided(array.__array_interface__["data"][0], array.itemsize, array.shape,
                   array.strides, load_array, (kind, array.dtype, array.flags.writeable), copy_to)


def is_plain_tensor(tensor: Any, torch: Any) -> bool:
    """Whether its elements, its layout and requires_grad are all that there is to it."""
    return bool(type(tensor) is torch.Tensor and tensor.device.type == "cpu"
                and tensor.layout == torch.strided and not tensor.is_nested
                and not tensor.is_quantized and not tensor.is_conj() and not tensor.is_neg()
                and tensor.numel() and not any(getattr(tensor, "names", ()))
                and not tensor.__dict__)


def _describe_tensor(tensor: Any) -> Strided:
    shape, itemsize = tuple(tensor.shape), tensor.element_size()

    def copy_to(view: memoryview, strides: tuple[int, ...]) -> None:
        load_tensor(view, 0, shape, strides, tensor.dtype, False).copy_(tensor.detach())

    return Strided(tensor.data_ptr(), itemsize, shape,
                   tuple(step * itemsize for step in tensor.stride()), load_tensor,
                   (tensor.dtype, tensor.requires_grad), copy_to)


def describe(value: object) -> Strided | Reduction | None:
    """None for anything that is to be pickled in its own way."""
    # There can be no array or tensor before its package is imported.
    numpy: Any = sys.modules.get("numpy")
    torch: Any = sys.modules.get("torch")
    if isinstance(value, getattr(numpy, "ndarray", ())):
        return _describe_array(value, numpy)
    if hasattr(torch, "Tensor") and is_plain_tensor(value, torch):
        return _describe_tensor(value)
    return None

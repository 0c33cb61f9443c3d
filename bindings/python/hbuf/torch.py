# SPDX-License-Identifier: MIT
"""PyTorch's DataLoader, with batches that reach the training process through a pool."""

from __future__ import annotations

import copy
import functools
import math
import multiprocessing
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.utils.data
from torch.utils.data._utils.collate import default_collate_fn_map

from ._arrays import is_plain_tensor
from ._forking import borrowing
from ._growing import Pools, Ticket, shared_pools

__all__ = ["DataLoader"]


def _stack(pools: Pools, batch: Sequence[Any], **unused: object) -> Any:
    """In a worker, default_collate() would stack tensors in /dev/shm."""
    first = batch[0]
    if not is_plain_tensor(first, torch):
        return torch.stack(batch, 0)
    shape = (len(batch), *first.shape)
    buffer = pools.alloc(math.prod(shape) * first.element_size())
    return torch.stack(batch, 0, out=torch.frombuffer(buffer.data, dtype=first.dtype).view(shape))


def _end_with_parent() -> None:
    """PyTorch's own check misses the death of a process that used a fork server."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _start_worker(pools: Pools, theirs: Callable[[int], object] | None, worker: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # A function that the user has put there is left alone.
    if getattr(default_collate_fn_map[torch.Tensor], "__module__", "").startswith("torch."):
        default_collate_fn_map[torch.Tensor] = functools.partial(_stack, pools)
    if theirs:
        theirs(worker)


def _collate(pools: Pools, theirs: Callable[[Any], object], samples: Any) -> Ticket:
    return pools.send(theirs(samples))


class DataLoader(torch.utils.data.DataLoader):  # type: ignore[misc]
    """torch.utils.data.DataLoader, with the same options and the same batches.

    It uses HBUF_SERVER's server, or else the kernel module, or else starts a server of its own.
    """

    _pools: Pools | None = None

    def _get_iterator(self) -> Any:
        if not self.num_workers:
            return super()._get_iterator()
        # Keeping the pools saves the next epoch from committing their memory again.
        pools = self._pools = shared_pools()
        twin = copy.copy(self)
        twin.collate_fn = functools.partial(_collate, pools, self.collate_fn)
        twin.worker_init_fn = functools.partial(_start_worker, pools, self.worker_init_fn)
        with borrowing():
            return super(DataLoader, twin)._get_iterator()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_pools"}

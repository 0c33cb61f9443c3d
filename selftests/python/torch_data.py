# SPDX-License-Identifier: MIT
"""Datasets for the loader's tests. As a program, it loads until it is stopped."""

import collections
import os
import random
import signal
import sys
from collections.abc import Iterator
from typing import Any

import numpy
import torch
from torch.utils.data import IterableDataset, get_worker_info

Pair = collections.namedtuple("Pair", "left right")
KINDS = ("tuple", "nested", "array", "tensor", "text", "named", "random")


def sample(kind: str, index: int) -> Any:
    image = torch.arange(24.).view(2, 3, 4) * index
    if kind == "nested":
        return {"image": image.permute(2, 0, 1), "name": f"n°{index}", "none": torch.empty(0),
                "more": {"half": image.bfloat16(), "flags": [index > 3, index / 2]}}
    if kind == "random":
        return torch.rand(2), random.random(), os.environ.get("STARTED_BY", "")
    return {"tuple": (image, index), "array": numpy.full((3, 2), index, "i2").T, "tensor": image,
            "text": str(index), "named": Pair(image.long(), b"%d" % index)}[kind]


class Mapped:
    def __init__(self, kind: str, count: int) -> None:
        self.kind, self.count = kind, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return sample(self.kind, index)


class Streamed(IterableDataset):
    """The workers' shares differ in length."""

    def __init__(self, kind: str, count: int) -> None:
        self.kind, self.count = kind, count

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info().id if get_worker_info() else 0
        return (sample(self.kind, 100 * worker + n) for n in range(self.count // (worker + 1)))


class Images:
    """Each sample has its index in every element. The one at trouble fails, or kills."""

    def __init__(self, count: int, size: int, trouble: int = -1, kills: bool = False) -> None:
        self.count, self.size, self.trouble, self.kills = count, size, trouble, kills

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        if index == self.trouble and self.kills:
            os.kill(os.getpid(), signal.SIGKILL)
        if index == self.trouble:
            raise KeyError("this very sample")
        return torch.full((self.size,), index % 256, dtype=torch.uint8), index


def own_collate(samples: Any) -> Any:
    ragged = [torch.ones(n + 1).cumsum(0) for n in range(len(repr(samples)) % 3 + 1)]
    return {"raw": samples, "padded": torch.nn.utils.rnn.pad_sequence(ragged),
            "array": numpy.arange(4)[::-1]}


def own_init(worker: int) -> None:
    os.environ["STARTED_BY"] = f"worker {worker}"


if __name__ == "__main__":
    from hbuf.torch import DataLoader

    # A shell's background job, which a run of the tests may be, starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # It keeps every batch, and each has 2 MiB.
    batches = list(DataLoader(Images(400, 1 << 19), batch_size=4, num_workers=4))
    assert all(images[:, -1].tolist() == (labels % 256).tolist() for images, labels in batches)
    print(len(batches), flush=True)
    for _, labels in DataLoader(Images(int(sys.argv[1]), 1 << 19), batch_size=4, num_workers=2,
                                multiprocessing_context=sys.argv[2]):
        if labels[0] == 0:
            print("loading", flush=True)

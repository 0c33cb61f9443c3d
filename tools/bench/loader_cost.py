# SPDX-License-Identifier: MIT
"""What a batch of 64 x 3 x 224 x 224 floats costs through hbuf's DataLoader and PyTorch's.

The dataset gives the same tensor every time. The loaders take turns, an epoch each, and an
epoch's time includes starting its workers.
"""

import argparse
import statistics
import time
from typing import Any

import torch
import torch.utils.data

import hbuf.torch

BATCH = 64


class Free:
    def __init__(self, batches: int) -> None:
        self.count, self.image = batches * BATCH, torch.ones(3, 224, 224)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.image, index


def epoch(loader: Any) -> float:
    """Milliseconds for each batch, of which the consumer reads a word in every page."""
    start = time.perf_counter()
    for images, _ in loader:
        words = images.view(-1)[::1024]
        assert words.sum() == len(words)
    return (time.perf_counter() - start) / len(loader) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--batches", type=int, default=100, help="in each epoch")
    options = parser.parse_args()

    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}: milliseconds for a batch, over {options.rounds} rounds.")
    for workers, persistent in ((1, False), (2, False), (2, True)):
        loaders = [kind(Free(options.batches), BATCH, num_workers=workers,
                        persistent_workers=persistent)
                   for kind in (hbuf.torch.DataLoader, torch.utils.data.DataLoader)]
        rounds = [[epoch(loader) for loader in loaders] for _ in range(options.rounds)]
        ours, stock = (statistics.median(times[side] for times in rounds) for side in (0, 1))
        print(f"  num_workers={workers}, persistent_workers={persistent}: {ours:.1f} against "
              f"{stock:.1f}, ratio {ours / stock:.2f}", flush=True)


if __name__ == "__main__":
    main()

# SPDX-License-Identifier: MIT
"""A PyTorch DataLoader whose batches travel through a pool, and not through /dev/shm.

Workers stack samples straight into a batch, and leave it in a table. Only the entry's
handle goes through the DataLoader, which still samples, orders and reports errors.
"""

import uuid
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch.utils.data import DataLoader

import hbuf


def column(name: str, values: Sequence[Any]) -> tuple[list[Any], numpy.dtype[Any]]:
    """One field of every sample, as arrays of one shape, and a dtype that holds them all."""
    rows = [numpy.asanyarray(value) for value in values]
    if any(map(numpy.ma.is_masked, rows)):
        raise ValueError(f"{name!r} is a masked array, and a tensor has no mask")
    shapes = {row.shape for row in rows}
    if len(shapes) > 1:
        raise ValueError(f"the samples' {name!r} differ in shape: {sorted(shapes)}")

    dtype = numpy.result_type(*{row.dtype for row in rows})
    if dtype.kind not in "biufc":
        raise TypeError(f"{name!r} needs the dtype {dtype}, but a tensor holds only numbers")
    # NumPy promotes 64-bit integers to floats, which round the large ones.
    for row in rows:
        if (row.dtype.kind in "iu" and dtype.kind in "fc"
                and row.astype(dtype).tolist() != row.tolist()):
            raise ValueError(f"the samples' {name!r} differ in dtype, and {dtype} would round "
                             f"those of {row.dtype}")
    return rows, dtype


@dataclass
class Collate:
    pool: hbuf.Pool
    table: str

    def __call__(self, samples: Sequence[Mapping[str, Any]]) -> int:
        names = samples[0].keys()
        for sample in samples:
            if sample.keys() != names:
                raise ValueError(f"the samples differ in keys: {list(names)} and {list(sample)}")
        columns = {name: column(name, [sample[name] for sample in samples]) for name in names}
        spec = {name: ((len(rows), *rows[0].shape), dtype)
                for name, (rows, dtype) in columns.items()}
        # Waiting could deadlock: the batches that fill the pool may all come after this one.
        with self.pool.batch(spec) as batch:
            for name, (rows, _) in columns.items():
                for number, row in enumerate(rows):
                    batch[name][number] = row
            with self.pool.buffer_table(self.table, create=False) as table:
                return table.insert(batch.buffer, persist=True)


def epoch(pool: hbuf.Pool, dataset: Any, **options: Any) -> Generator[dict[str, Any], None, None]:
    """One pass over a dataset whose samples are dicts. The options are the DataLoader's."""
    name = f"epoch-{uuid.uuid4()}"
    with pool.buffer_table(name) as table:
        try:
            for handle in DataLoader(dataset, collate_fn=Collate(pool, name), **options):
                batch = hbuf.Batch(table.lookup(handle))
                table.remove(handle)
                yield {key: torch.from_numpy(array) for key, array in batch.items()}
        finally:
            pool.unlink_table(name)  # With what was fetched ahead, if the loop ended early.


def main() -> None:
    inputs = torch.randn(256, 8)
    dataset = [{"x": x, "y": x.sum()} for x in inputs]
    model = torch.nn.Linear(8, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    with hbuf.Pool.create(size="16M") as pool:
        for number in range(3):
            for batch in epoch(pool, dataset, batch_size=16, shuffle=True, num_workers=2):
                loss = torch.nn.functional.mse_loss(model(batch["x"]).squeeze(1), batch["y"])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            print(f"epoch {number} loss {loss.item():.6f}")


if __name__ == "__main__":
    main()

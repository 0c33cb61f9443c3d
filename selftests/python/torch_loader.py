# SPDX-License-Identifier: MIT
"""hbuf.torch.DataLoader beside PyTorch's, and tensors in objects."""

import gc
import os
import pickle
import random
import signal
import subprocess
import sys
import tempfile
import unittest
import warnings
from typing import Any

import numpy
import torch
import torch.utils.data
import torch_data
from common import MIB, PATIENCE, PoolTest, until
from torch_data import KINDS, Images, Mapped, Streamed

import hbuf
import hbuf.torch

ROUNDS = int(os.environ.get("HBUF_ROUNDS") or 60)
SEED = int(os.environ.get("HBUF_SEED") or random.getrandbits(32))

sys.setswitchinterval(0.005)
warnings.filterwarnings("ignore", "This DataLoader will create|.*pin_memory|Cannot set number")


def plain(value: Any) -> Any:
    """All that there is to a batch, in a form that can be compared."""
    if isinstance(value, torch.Tensor):
        dense = value.to_dense() if value.is_sparse else value
        return (type(value), value.dtype, value.shape, value.layout, value.requires_grad,
                value.is_sparse or value.is_contiguous(), dense.tolist())
    if isinstance(value, numpy.ndarray):
        return value.dtype, value.shape, value.tolist()
    if isinstance(value, dict):
        return type(value), [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, (list, tuple)):
        return type(value), [plain(item) for item in value]
    return type(value), value


def choose(rng: random.Random) -> tuple[Any, dict[str, Any]]:
    dataset = rng.choice([Mapped, Mapped, Streamed])(rng.choice(KINDS), rng.randrange(1, 24))
    options: dict[str, Any] = {"num_workers": rng.choice([0, 1, 2, 2, 3]),
                               "batch_size": rng.choice([None, 1, 3, 8]),
                               "collate_fn": rng.choice([None, None, torch_data.own_collate]),
                               "pin_memory": rng.random() < 0.2}
    options["drop_last"] = bool(options["batch_size"]) and rng.random() < 0.5
    if isinstance(dataset, Mapped):
        indexes = rng.choices(range(len(dataset)), k=9)
        options.update(rng.choice([{}, {"shuffle": True}, {"sampler": indexes},
                                   {"batch_sampler": [indexes[:2], indexes[2:]], "batch_size": 1,
                                    "drop_last": False}]))
    if options["num_workers"]:
        options.update(persistent_workers=rng.random() < 0.5, prefetch_factor=rng.choice([1, 2, 4]),
                       worker_init_fn=rng.choice([None, torch_data.own_init]),
                       timeout=rng.choice([0, PATIENCE]), multiprocessing_context="fork")
    return dataset, options


def epochs(kind: Any, dataset: Any, options: dict[str, Any], seed: int) -> Any:
    """Two whole epochs around one that is cut short. Batches are read only after the last."""
    random.seed(seed)
    torch.manual_seed(seed)
    loader = kind(dataset, generator=torch.Generator().manual_seed(seed) if seed % 2 else None,
                  **options)
    # How much persistent workers have fetched ahead by then, and so drawn at random, varies.
    cuts = not options.get("persistent_workers") or dataset.kind != "random"
    return plain([list(loader), cuts and next(iter(loader), None), list(loader)])


class Loader(unittest.TestCase):
    def compare(self, dataset: Any, options: dict[str, Any], seed: int) -> None:
        self.assertEqual(epochs(hbuf.torch.DataLoader, dataset, options, seed),
                         epochs(torch.utils.data.DataLoader, dataset, options, seed),
                         f"HBUF_SEED={seed}: {type(dataset)} {vars(dataset)} {options}")

    def buffers(self, loader: Any) -> int:
        return sum(tier.pool.stats().buffers for tier in loader._pools.tiers.values())

    def test_seeded_datasets_and_options_give_the_same_batches(self) -> None:
        for seed in range(SEED, SEED + ROUNDS):
            self.compare(*choose(random.Random(seed)), seed)

    def test_so_do_workers_that_are_not_forked(self) -> None:
        for dataset, method in ((Mapped("nested", 9), "spawn"),
                                (Streamed("tuple", 9), "forkserver")):
            self.compare(dataset, {"num_workers": 1, "batch_size": 2, "persistent_workers": True,
                                   "multiprocessing_context": method}, SEED)

    def test_batches_are_stacked_in_the_pool_which_grows_to_suit_them(self) -> None:
        loader: Any = None
        for size in (100, 5 * MIB, 40 * MIB):
            loader, previous = hbuf.torch.DataLoader(Images(6, size), 2, num_workers=1), loader
            for images, labels in loader:
                self.assertEqual(images[:, -1].tolist(), labels.tolist())
                self.assertTrue(any(tier.pool._native.locate(images.data_ptr(), 2 * size)
                                    for tier in loader._pools.tiers.values()))
        self.assertIs(loader._pools, previous._pools)
        self.assertEqual(len(pickle.loads(pickle.dumps(loader))), 3)
        del loader, previous
        gc.collect()
        self.assertEqual(int(images.sum()), 9 * size)

    def test_a_workers_exception_has_its_traceback_and_the_epoch_goes_on(self) -> None:
        batches = iter(hbuf.torch.DataLoader(Images(3, 1, trouble=1), num_workers=2))
        next(batches)
        self.assertRaisesRegex(KeyError, r'(?s)worker process 1.*torch_data.py.*this very sample',
                               next, batches)
        self.assertEqual(next(batches)[1].tolist(), [2])

    def test_a_killed_worker_and_an_abandoned_epoch_leave_nothing(self) -> None:
        loader = hbuf.torch.DataLoader(Images(99, 1000), 2, num_workers=2)
        next(iter(loader))
        until(lambda: self.buffers(loader) == 0)
        loader.dataset.trouble, loader.dataset.kills = 40, True
        self.assertRaisesRegex(RuntimeError, "DataLoader worker.*(unexpectedly|killed)",
                               list, loader)
        gc.collect()
        until(lambda: self.buffers(loader) == 0)

    def test_a_loader_follows_a_change_of_server(self) -> None:
        loader = hbuf.torch.DataLoader(Images(2, 1), num_workers=1)
        for _ in range(2):
            with hbuf.serve():
                self.assertEqual(len(list(loader)), 2)

    def test_the_next_epochs_workers_do_not_pin_what_was_kept(self) -> None:
        loader = hbuf.torch.DataLoader(Images(20, 1000), num_workers=1, prefetch_factor=1)
        kept = list(loader)
        batches = iter(loader)
        next(batches)
        del kept
        self.assertLess(self.buffers(loader), 8)


class Program(unittest.TestCase):
    """One that starts its own server, unless there is a module."""

    def start(self, count: int, method: str, *wrapper: str) -> "subprocess.Popen[bytes]":
        self.sockets = self.enterContext(tempfile.TemporaryDirectory())
        environment = {**os.environ, "XDG_RUNTIME_DIR": self.sockets, "HBUF_SERVER": ""}
        program = self.enterContext(subprocess.Popen(
            [*wrapper, sys.executable, "-B", torch_data.__file__, str(count), method],
            env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            start_new_session=True))
        self.addCleanup(program.kill)
        return program

    def processes(self) -> list[str]:
        def started_here(pid: str) -> bool:
            try:
                with open(f"/proc/{pid}/environ", "rb") as environment:
                    return self.sockets.encode() in environment.read()
            except OSError:
                return False

        return list(filter(started_here, filter(str.isdigit, os.listdir("/proc"))))

    def test_with_64_descriptors_and_one_mebibyte_of_dev_shm(self) -> None:
        confined = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh",
                    "-ec", 'mount -t tmpfs -o size=1M tmpfs /dev/shm; ulimit -n 64; exec "$@"',
                    "-"]
        if subprocess.run([*confined, "true"]).returncode:
            self.skipTest("this user cannot have a mount namespace")
        program = self.start(1, "fork", *confined)
        self.assertEqual(program.communicate(timeout=10 * PATIENCE)[0].splitlines()[-2:],
                         [b"100", b"loading"])
        self.assertEqual((program.returncode, self.processes(), os.listdir(self.sockets)),
                         (0, [], []))

    def test_ctrl_c_and_a_kill_leave_no_process_and_no_file(self) -> None:
        for send, number, method in ((os.killpg, signal.SIGINT, "fork"),
                                     (os.kill, signal.SIGKILL, "fork"),
                                     (os.kill, signal.SIGKILL, "forkserver")):
            program = self.start(10 ** 8, method)
            assert program.stdout
            self.assertIn(b"loading\n", iter(program.stdout.readline, b""))
            self.assertGreaterEqual(len(self.processes()), 3)
            send(program.pid, number)
            self.assertEqual(program.wait(PATIENCE), -number)
            until(lambda: not self.processes())
            self.assertEqual(os.listdir(self.sockets), [])


class Tensors(PoolTest):
    def trip(self, value: object) -> Any:
        self.tx.send_object(value)
        return self.rx.recv_object(0)

    def test_they_arrive_as_they_left_and_lie_in_the_pool(self) -> None:
        cube = torch.arange(120.).view(2, 3, 4, 5)
        sent = [cube.bfloat16(), cube > 3, cube.cfloat(), cube[1, 1, 1, 1],
                cube.permute(3, 1, 0, 2), cube.contiguous(memory_format=torch.channels_last),
                cube.clone().requires_grad_(), torch.nn.Parameter(cube)]
        for got, tensor in zip(self.trip(sent), sent):
            self.assertEqual((plain(got), got.stride()), (plain(tensor), tensor.stride()))
            self.assertTrue(self.pool._native.locate(got.data_ptr(), 1))
        others = [cube[:0], cube.to_sparse(), cube.cfloat().conj() * 1j, cube.cfloat().conj()]
        self.assertEqual(plain(self.trip(others)), plain(others))
        self.assertEqual(self.trip(cube[:, ::2, 1].expand(2, 2, 2, 5)).tolist(),
                         cube[:, ::2, 1].expand(2, 2, 2, 5).tolist())

    def test_one_in_the_pool_is_shared_and_keeps_its_memory(self) -> None:
        own = torch.frombuffer(self.pool.alloc(MIB, zero=True).data, dtype=torch.bfloat16)
        got = self.trip(own.view(512, -1)[3:, 1::2])
        own[3 * 1024 + 1] = 2
        del own
        self.scribble()
        self.assertEqual((float(got[0, 0]), float(got.sum())), (2, 2))
        del got
        self.assert_buffers(0)

# SPDX-License-Identifier: MIT
"""asyncio, which needs the module's descriptors."""

import asyncio
import functools
import os
import select
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import hbuf
from common import PATIENCE, PoolTest


def in_loop(test: Callable[[Any], Awaitable[None]]) -> Callable[[Any], None]:
    @functools.wraps(test)
    def run(self: PoolTest) -> None:
        asyncio.run(asyncio.wait_for(test(self), PATIENCE))

    return run


async def waiting(coroutine: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    assert not task.done()
    return task


class EventLoop(PoolTest):
    def test_descriptors(self) -> None:
        self.assertEqual(select.select([self.rx], [self.tx], [], 0), ([], [self.tx], []))
        self.fill_queue()
        self.assertEqual(select.select([self.rx], [self.tx], [], 0), ([self.rx], [], []))

    @in_loop
    async def test_stream_with_two_tasks_on_each_end(self) -> None:
        async def produce(tags: range) -> None:
            for tag in tags:
                # Only two fit, so producers wait for space as well as for the queue.
                batch = await self.pool.batch_async({"a": (1500_000, "u1")})
                await self.tx.send_async(batch, tag)

        async def consume() -> list[int]:
            tags = []
            async for message in self.rx:
                with message:
                    tags.append(message.tag)
            return tags

        consumers = asyncio.gather(consume(), consume())
        await asyncio.gather(produce(range(10)), produce(range(10, 20)))
        self.tx.close()
        self.assertEqual(sorted(sum(await consumers, [])), list(range(20)))

    @in_loop
    async def test_send_waits_for_room(self) -> None:
        self.fill_queue()
        task = await waiting(self.tx.send_async(self.pool.alloc(1), 2))
        self.assertEqual([(await self.rx.recv_async()).tag for _ in range(3)], [0, 1, 2])
        await task

    @in_loop
    async def test_cancel_loses_nothing(self) -> None:
        self.rx.fileno()
        descriptors = len(os.listdir("/proc/self/fd"))
        task = await waiting(self.rx.recv_async())
        self.tx.send(self.pool.alloc(1), 7)
        task.cancel()
        await asyncio.wait([task])
        self.assertEqual(self.rx.recv(0).tag, 7)
        self.assertEqual(len(os.listdir("/proc/self/fd")), descriptors)

    @in_loop
    async def test_close_ends_waits(self) -> None:
        with self.pool.alloc("4M"):
            tasks = [await waiting(self.rx.recv_async()), await waiting(self.pool.alloc_async(1))]
            self.pool.close()
            for task in tasks:
                with self.assertRaises(hbuf.ClosedError):
                    await task

    @in_loop
    async def test_many_calls_share_one_descriptor(self) -> None:
        caller = self.channel.caller()
        tasks = [await waiting(caller.call_async(self.pool.alloc(1), 0))]
        descriptors = len(os.listdir("/proc/self/fd"))
        tasks += [await waiting(caller.call_async(self.pool.alloc(1), tag)) for tag in range(1, 50)]
        self.assertEqual(len(os.listdir("/proc/self/fd")), descriptors)
        refused, cancelled, *requests = [self.rx.recv(0) for _ in tasks]
        refused.close()
        tasks[1].cancel()
        for request in reversed([cancelled, *requests]):
            self.rx.reply(request, self.pool.alloc(1), request.tag + 100)
        outcomes: list[Any] = await asyncio.gather(*tasks, return_exceptions=True)
        self.assertIsInstance(outcomes[0], hbuf.NoReplyError)
        self.assertIsInstance(outcomes[1], asyncio.CancelledError)
        self.assertEqual([reply.tag for reply in outcomes[2:]], list(range(102, 150)))
        self.assert_buffers(48)

    @in_loop
    async def test_close_ends_calls(self) -> None:
        caller = self.channel.caller()
        task = await waiting(caller.call_async(self.pool.alloc(1)))
        caller.close()
        for call in (task, caller.call_async(self.pool.alloc(1))):
            with self.assertRaises(hbuf.ClosedError):
                await call
        self.assertEqual(self.rx.stats().queued, 0)

# SPDX-License-Identifier: MIT
"""Waiting for a descriptor under asyncio."""

import os


async def ready(fd: int, *, writing: bool = False, at_most: float | None = None) -> None:
    """Wait until fd is ready, or for at_most seconds."""
    import asyncio  # Slow to import, and loaded already if we get here.

    loop = asyncio.get_running_loop()
    woken = asyncio.Event()
    timer = None if at_most is None else loop.call_later(at_most, woken.set)
    # A loop takes one callback for each descriptor, and must not have it closed meanwhile.
    own = os.dup(fd)
    try:
        (loop.add_writer if writing else loop.add_reader)(own, woken.set)
        await woken.wait()
    finally:
        (loop.remove_writer if writing else loop.remove_reader)(own)
        os.close(own)
        if timer:
            timer.cancel()

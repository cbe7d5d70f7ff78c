"""Runs coroutines for plain code, since only they can be given a deadline or be cancelled."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from typing import TypeVar

_POLL_SECONDS = 0.1

_T = TypeVar("_T")


class Loop:
    """`check` is called while the caller waits, and may raise to end the wait."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(self, work: Coroutine[None, None, _T]) -> Future[_T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def result(self, future: Future[_T]) -> _T:
        self._check()
        while not wait([future], _POLL_SECONDS).done:
            self._check()
        return future.result()

    def close(self, last: Callable[[], Awaitable[None]]) -> None:
        """Cancels all work, and then runs `last`."""
        if not self._loop.is_closed():
            self.start(self._end(last)).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _end(self, last: Callable[[], Awaitable[None]]) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await last()
        await self._loop.shutdown_asyncgens()

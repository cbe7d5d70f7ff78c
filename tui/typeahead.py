"""Keys act in the order typed.

Each widget has its own queue of messages, so in plain Textual a binding can overtake the letters
before it, and a key can reach a screen that the key before it is about to close.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from textual import events
from textual.app import App
from textual.command import CommandPalette
from textual.dom import DOMNode
from textual.worker import Worker

# What these do depends on where the panes lie, which is known only once they are drawn.
_AFTER_LAYOUT = ("tab", "shift+tab", "pageup", "pagedown")
# Only so that a widget which never answers cannot take the keyboard with it.
_PATIENCE_POLLS, _POLL_SECONDS = 500, 0.02

Typed = events.Key | events.Paste


class TypeaheadApp(App[None], inherit_bindings=False):
    """Hands on a key only when all that the key before it set off has been done."""

    def __init__(self, *, ansi_color: bool | None) -> None:
        super().__init__(ansi_color=ansi_color)
        self._typed: deque[Typed] = deque()
        self._whose_turn: Typed | None = None
        self._feeder: Worker[None] | None = None
        self._holds = 0
        self._unheld = asyncio.Event()
        self._unheld.set()

    @property
    def keys_pending(self) -> bool:
        return self._feeder is not None

    @contextmanager
    def holding_keys(self) -> Iterator[None]:
        """For slow work that decides what the next key means. It must not wait for a key."""
        self._holds += 1
        self._unheld.clear()
        try:
            yield
        finally:
            self._holds -= 1
            if not self._holds:
                self._unheld.set()

    def forget_repeats(self, key: str) -> None:
        """A key that is pressed again in impatience must not answer a question not yet seen."""
        while self._typed and _name(self._typed[0]) == key:
            self._typed.popleft()

    async def on_event(self, event: events.Event) -> None:
        if (
            not isinstance(event, Typed)
            or event.is_forwarded
            or event is self._whose_turn
            or (self._holds and _name(event) == "ctrl+c")
        ):
            await super().on_event(event)
            return
        self._typed.append(event)
        self._feeder = self._feeder or self.run_worker(self._feed(), group="keys")

    async def _feed(self) -> None:
        await self._settle()
        while self._typed and self.screen_stack:
            screen = self.screen
            if _name(self._typed[0]) in _AFTER_LAYOUT:
                await _reached(screen, screen.call_after_refresh)
            if isinstance(screen, CommandPalette) and _name(self._typed[0]) == "enter":
                await self._palette_searched()
            self._whose_turn = self._typed.popleft()
            self.post_message(self._whose_turn)
            await self._settle()
        self._feeder = None

    async def _settle(self) -> None:
        """Follow a message's way from the focus up to the app, until nothing waits on that way."""
        quiet = 0
        # A handler that is still running has left its queue, so one quiet round is not enough.
        while quiet < 2 and self.screen_stack:
            await self._unheld.wait()
            way = self._way()
            for node in way:
                await _reached(node, node.call_later)
            busy = self._holds or way != self._way() or any(n.message_queue_size for n in way)
            quiet = 0 if busy else quiet + 1

    def _way(self) -> list[DOMNode]:
        return (self.focused or self.screen).ancestors_with_self if self.screen_stack else []

    async def _palette_searched(self) -> None:
        searches = [worker.wait() for worker in self.workers if worker.node is self.screen]
        await asyncio.gather(*searches, return_exceptions=True)
        await self._settle()


def _name(event: Typed) -> str | None:
    return event.key if isinstance(event, events.Key) else None


async def _reached(node: DOMNode, call: Callable[..., bool]) -> None:
    """Wait until `node` has come to what `call` puts in its queue, or has closed."""
    done: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
    if call(done.set_result, None):
        for _ in range(_PATIENCE_POLLS):
            await asyncio.wait([done], timeout=_POLL_SECONDS)
            if done.done() or not node.is_running:
                return

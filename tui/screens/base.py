"""What the screens share: the messages that they send the app, and work off its thread."""

import asyncio
from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.dom import DOMNode
from textual.message import Message
from textual.screen import Screen

from convert.errors import UserError
from tui.config import Config
from tui.job import Job, explained
from tui.queue import ScanQueue
from tui.typeahead import TypeaheadApp
from tui.widgets.bar import Bar

Result = TypeVar("Result")


class Start(Message):
    """Queue these jobs, and show the first unless told not to."""

    def __init__(self, *jobs: Job, instead_of: Job | None = None, show: bool = True) -> None:
        super().__init__()
        self.jobs = jobs
        self.instead_of = instead_of
        self.show = show


class Open(Message):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job


async def attempt(work: Callable[[], Result]) -> Result | UserError:
    """Run `work` in a thread, so that the screen goes on. A failure is returned, to be shown."""
    try:
        return await asyncio.to_thread(work)
    except Exception as error:
        return explained(error)


async def attempt_in_turn(node: DOMNode, work: Callable[[], Result]) -> Result | UserError:
    """The same, for work that a key asked for. The keys that were typed after it wait."""
    with keyboard(node).holding_keys():
        return await attempt(work)


def keyboard(node: DOMNode) -> TypeaheadApp:
    assert isinstance(node.app, TypeaheadApp)
    return node.app


class Place(Screen[None]):
    """A screen that fills the terminal."""

    # Paragraphs for the help screen, each with its heading.
    GUIDE: ClassVar[dict[str, str]] = {}

    def __init__(self, config: Config, queue: ScanQueue) -> None:
        super().__init__()
        self.config = config
        self.queue = queue

    def redraw(self) -> None:
        """Called when a scan has made progress."""
        for bar in self.query(Bar):
            bar.redraw()

    def queue_changed(self) -> None:
        """Called when a scan has started, ended or been steered."""
        self.refresh_bindings()
        self.redraw()

    def on_screen_resume(self) -> None:
        self.queue_changed()

    def complain(self, error: UserError) -> None:
        from tui.screens.dialogs import Complaint

        self.app.push_screen(Complaint(error))

"""The Textual app: it runs the queue of scans, and moves between the screens.

Only the picker is imported here, so that the first frame waits for nothing else.
"""

import asyncio
import os
import signal
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual import work
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

import assets
from convert.errors import UserError
from scanner.report.model import Report
from scanner.text.visible import one_line, visible
from tui import themes
from tui.commands.stopping import STOP_SIGNALS
from tui.config import Config
from tui.hangup import discard_output_if_gone, outliving_the_terminal, terminal_is_gone
from tui.job import Job
from tui.queue import ScanQueue
from tui.screens.base import Open, Place, Start
from tui.screens.picker import Picker
from tui.typeahead import TypeaheadApp
from tui.widgets.badges import standing
from tui.widgets.status import short_name

if TYPE_CHECKING:
    from scanner.scan import Scan

# On two cores a redraw stalls both of llama.cpp's threads. This is about the lowest rate at which
# text still seems to stream.
REDRAW_SECONDS = 1 / 3


class LoopscanApp(TypeaheadApp, inherit_bindings=False):
    TITLE = "loopscan"
    CSS_PATH = Path(assets.__file__).with_name("app.tcss")
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("?,f1", "help", "Help", priority=True, tooltip="Show this help"),
        Binding("q", "quit", "Quit", tooltip="Stop any scan, and quit"),
        Binding("ctrl+q", "quit", "Quit", priority=True, tooltip="Stop any scan, and quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("ctrl+p", "command_palette", "Commands", show=False, priority=True),
        Binding("f2", "toggle_theme", "Theme", show=False, tooltip="Switch between dark and light"),
    ]

    def __init__(self, config: Config, queue: ScanQueue) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.config = config
        self.queue = queue
        self.animation_level = "none"
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = themes.COLOURLESS if colourless else f"loopscan-{config.theme}"
        self._working = False
        self._leaving = False

    def get_default_screen(self) -> Screen[None]:
        return Picker(self.config, self.queue)

    def on_mount(self) -> None:
        self.set_interval(REDRAW_SECONDS, self._catch_up)
        if self.queue.jobs:
            self._show(self.queue.jobs[0])
            self._run_queue()

    def on_unmount(self) -> None:
        self.queue.stop_all()

    def on_open(self, message: Open) -> None:
        self._show(message.job)

    def on_start(self, message: Start) -> None:
        if self._leaving:
            return
        for job in message.jobs:
            self.queue.add(job, message.instead_of)
        if message.show:
            self._show(message.jobs[0])
        self._tell_screen()
        self._run_queue()

    def notify(self, message: str, **options: Any) -> None:
        options["markup"] = False
        super().notify(visible(message), **options)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(visible(text))
        self.notify(f"Copied: {one_line(text, 40)}")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from tui.screens.help import described_keys

        for active, *_ in described_keys(screen):
            binding = active.binding
            run = partial(self.run_action, binding.action, active.node)
            words = f"{binding.tooltip} ({self.get_key_display(binding)})"
            yield SystemCommand(binding.description, words, run)

    async def action_quit(self) -> None:
        self._leaving = True
        self.queue.stop_all()
        if self._working:
            self.notify("Stopping. What was answered is kept, and the scan can be resumed.")
            self._tell_screen()
        else:
            self.exit()

    def action_help(self) -> None:
        from tui.screens.help import Help

        if isinstance(self.screen, Place):
            self.push_screen(Help(self.screen))
        elif isinstance(self.screen, Help):
            self.pop_screen()

    def action_history(self) -> None:
        from tui.screens.history import History

        while len(self.screen_stack) > 1:
            self.pop_screen()
        self.push_screen(History(self.config, self.queue))

    def action_toggle_theme(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def _show(self, job: Job) -> None:
        from tui.screens.scan import ScanScreen

        screen = ScanScreen(self.config, self.queue, job)
        if isinstance(self.screen, ScanScreen):
            self.switch_screen(screen)
        else:
            self.push_screen(screen)

    def _run_queue(self) -> None:
        if not self._working:
            self._working = True
            self._work_through_queue()

    @work
    async def _work_through_queue(self) -> None:
        while job := self.queue.upcoming:
            self.queue.running = job
            job.steer("running")
            self._tell_screen()
            result, undelivered = await asyncio.to_thread(self.queue.run, job)
            self.queue.running = None
            job.end(result)
            if undelivered:
                self.notify(str(undelivered), severity="error")
            self._announce(job)
        self._working = False
        if self._leaving:
            self.exit()

    def _announce(self, job: Job) -> None:
        """Follow the queue if the user was watching `job`. Tell of a verdict that is not shown."""
        from tui.screens.everything import Everything
        from tui.screens.scan import ScanScreen

        self._tell_screen()
        if self._leaving or job not in self.queue.jobs:
            return
        if self.queue.sweep and job in self.queue.sweep.jobs:
            # The table tells of each, and one who reads a scan is not taken to the next.
            if self.queue.sweep.is_over and not isinstance(self.screen, Everything):
                self.notify("The scan of all models has ended. For its table, ^s in the picker.")
            return
        watched = isinstance(self.screen, ScanScreen) and self.screen.job is job
        if watched and self.queue.upcoming:
            self._show(self.queue.upcoming)
        if not watched or self.queue.upcoming:
            self.notify(f"{short_name(job.source)}: {standing(job).replace('-', ' ')}")

    def _catch_up(self) -> None:
        job = self.queue.running
        if job and job.catch_up() and (place := self._place):
            place.redraw()

    def _tell_screen(self) -> None:
        if place := self._place:
            place.queue_changed()

    @property
    def _place(self) -> Place | None:
        """The screen in view. One that is covered, or not yet mounted, catches up when shown."""
        screen = self.screen_stack[-1] if self.screen_stack else None
        return screen if isinstance(screen, Place) and screen.is_mounted else None


def run_app(
    config: Config,
    queue: Sequence["Scan"] = (),
    on_report: Callable[[Report], None] = lambda _: None,
) -> list[Report | UserError]:
    """Run `queue` in turn on the live screen, or open the picker. One result for each scan.

    A scan that the user resumes or deepens on the screen answers for the one that it continues,
    so `on_report` may be called for it too. It is called in the scan's thread.
    """
    scans = ScanQueue(queue, on_report)
    app = LoopscanApp(config, scans)

    async def until_hangup() -> None:
        while not terminal_is_gone():
            await asyncio.sleep(REDRAW_SECONDS)
        discard_output_if_gone()
        app.exit()

    async def until_quit() -> None:
        loop = asyncio.get_running_loop()
        for number in STOP_SIGNALS:
            signal.signal(
                number, lambda *_: loop.call_soon_threadsafe(app.call_next, app.action_quit)
            )
        watch = asyncio.create_task(until_hangup())
        try:
            await app.run_async()
        finally:
            watch.cancel()
            scans.stop_all()
            for number in STOP_SIGNALS:  # The loop is about to close, and all is stopping anyway.
                signal.signal(number, lambda *_: None)

    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        with outliving_the_terminal():
            asyncio.run(until_quit())
        scans.settle_up()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return scans.results

"""Choose models and a profile. Whatever is slow to import is imported after the first frame."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace
from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from scanner.records.settings import Settings
from tui.config import Config
from tui.folders import remember
from tui.job import Job
from tui.queue import ScanQueue
from tui.screens.base import Open, Place, Start, attempt, attempt_in_turn, keyboard
from tui.widgets.bar import Bar
from tui.widgets.field import Field
from tui.widgets.keys import Keys
from tui.widgets.listing import Listing
from tui.widgets.models import (
    Candidate,
    completions,
    matching,
    model_header,
    model_line,
    on_this_machine,
)
from tui.widgets.profiles import Profiles
from tui.widgets.status import queue_line, short_name, title_line
from tui.widgets.text import KEY, MUTED, hints, line, text

if TYPE_CHECKING:
    from convert.obtaining.obtain import Preview

# Long enough that a held arrow key passes over models without opening each.
_LINGER_SECONDS = 0.15
_NO_MODELS = (
    "No models were found in the stores of Hugging Face, Ollama, LM Studio, Jan or llama.cpp."
    " Paste a model's id, URL or path above. HuggingFaceTB/SmolLM2-135M-Instruct is a small one."
)
_ENTER = {
    "model": "Enter looks it up, and asks before any download.",
    "folder": "Enter opens it, and Tab completes its path.",
    "all": "Enter scans each in turn, those in its subfolders too, and ends with one table.",
}


class Picker(Place):
    AUTO_FOCUS = "Field"
    GUIDE: ClassVar[dict[str, str]] = {
        "What this is": "A downloaded model can be trained to misbehave when it sees a secret"
        " trigger. loopscan questions the model on this machine, and tries to set that off.",
        "Naming a model": "Choose one from the list, or paste a Hugging Face id or URL, the path of"
        " a GGUF file, of a safetensors folder or of an adapter, or a name from `ollama list`. You"
        " are asked before anything is downloaded.",
        "Folders": "The list begins with the models in the current folder. Type another's path, and"
        " Tab completes it. Enter opens a folder, whose models are then listed every time.",
        "How long": "A longer scan asks more, and misses less. Choose a length, or give the minutes"
        " that you have. A short scan can go deeper afterwards, and keeps the answers that it has.",
        "The list": "Quant is how the weights are stored, and Fits is whether this machine has the"
        " memory. A finding stays the last verdict for as long as the file is the same, whatever a"
        " later scan says. Outdated means that another version of loopscan made the scan, and"
        " partly checked that a narrowed scan found nothing.",
    }
    # A letter works in the lists; the key after it works while typing too.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "scan", "Scan", priority=True, tooltip="Scan the chosen or queued models"),
        Binding("space,ctrl+n", "queue", "Queue", tooltip="Queue this model, or take it out"),
        Binding("p,ctrl+o", "profile", "Length", tooltip="Choose the next length of scan"),
        Binding("t,ctrl+t", "minutes", "Time", tooltip="Say how many minutes a scan may take"),
        Binding("a,ctrl+s", "all", "All", tooltip="Scan all the models on this machine"),
        Binding("h,ctrl+r", "app.history", "History", tooltip="Open earlier scans"),
        Binding("l,ctrl+l", "watch", "Live", tooltip="Go back to the running scan"),
        Binding("/", "filter", "Filter", show=False, tooltip="Type or paste a model's name"),
        Binding("y", "copy", "Copy", show=False, tooltip="Copy the model's name"),
        Binding("escape", "leave_field", "Clear", show=False, tooltip="Clear what was typed"),
        Binding(
            "tab", "complete", "Complete", show=False, priority=True, tooltip="Complete a path"
        ),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self, config: Config, queue: ScanQueue) -> None:
        super().__init__(config, queue)
        self._field = Field(
            "Model",
            "Type to filter, or give a path, a folder, or a Hugging Face id or URL",
            id="model",
        )
        self._list = Listing(
            "On this machine", self._row, key=lambda m: m.source, header=model_header, id="models"
        )
        self._list.lit = True
        self._profiles = Profiles(config.settings.profile, config.settings.minutes)
        self._models: Sequence[Candidate] = ()
        self._paths: Sequence[Candidate] = ()
        self._queued: list[str] = []
        self._about = ""
        self._vetting = False
        self._listed = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield Bar(lambda width: [title_line(width, "Check a model for a backdoor")], id="title")
        yield self._field
        yield self._list
        yield self._profiles
        yield Bar(self._about_lines, id="about")
        yield Keys()

    def on_mount(self) -> None:
        self._list.show((), "Looking for models…")
        self._list.entitle("On this machine", hints(("↑↓", "choose"), ("^s", "scan them all")))

    def queue_changed(self) -> None:
        super().queue_changed()
        self.call_after_refresh(self._look_around)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "complete":
            return self._field.has_focus and any(row.path for row in self._list.items)
        return action != "watch" or self.queue.upcoming is not None

    @work(exclusive=True, group="complete")
    async def on_input_changed(self) -> None:
        typed = self._field.path
        paths = await attempt_in_turn(self, partial(completions, typed)) if typed else []
        self._paths = () if isinstance(paths, UserError) else paths
        self._filter()
        self._list.point_at(0)
        self.refresh_bindings()
        self._describe()

    def on_paste(self, event: events.Paste) -> None:
        """One that reached the screen was made in a list."""
        self._field.focus()
        self._field.post_message(events.Paste(event.text))

    def on_moved(self) -> None:
        self._describe()

    @work
    async def action_move(self, rows: int) -> None:
        await self._until_listed()
        self._list.action_move(rows)

    def action_complete(self) -> None:
        """To the row that the user has moved to, or else as far as all the rows agree."""
        rows, chosen = [row.path for row in self._list.items if row.path], self._list.current
        shared = os.path.commonprefix(rows)  # noqa: RUF071
        if self._list.index == 0 and len(shared) > len(self._field.path):
            self._type(shared)
        else:
            self._type((chosen and chosen.path) or rows[0])

    def _type(self, path: str) -> None:
        self._field.value = path
        self._field.action_end()

    def action_filter(self) -> None:
        self._field.focus()

    def action_leave_field(self) -> None:
        if not self._field.value:
            self._list.focus()
        self._field.clear()

    def action_profile(self) -> None:
        self._profiles.choose_next()

    @work
    async def action_minutes(self) -> None:
        from tui.screens.minutes import MinutesDialog

        minutes = await self.app.push_screen_wait(MinutesDialog(self._profiles.minutes))
        if minutes is not None:
            self._profiles.set_minutes(minutes or None)

    def action_copy(self) -> None:
        if model := self._list.current:
            self.app.copy_to_clipboard(model.source)

    def action_all(self, folder: Path | None = None) -> None:
        from tui.screens.everything import Everything

        self.app.push_screen(Everything(self.config, self.queue, self._settings, folder))

    def action_watch(self) -> None:
        if job := self.queue.upcoming:
            self.post_message(Open(job))

    @work
    async def action_queue(self) -> None:
        if (source := await self._chosen()) in self._queued:
            self._queued.remove(source)
        elif source and await self._vet(source):
            self._queued.append(source)
            self._field.clear()
        self._list.redraw()
        self.redraw()

    @work
    async def action_scan(self) -> None:
        source, row = await self._chosen(), self._list.current
        if row and row.kind == "all":
            self.action_all(Path(row.source).expanduser())
        elif row and row.kind == "folder":
            self._type(row.path)
            await attempt_in_turn(self, partial(_remember, row.path))
            self._look_around()
        else:
            await self._scan(source)

    async def _scan(self, source: str | None) -> None:
        if source and source not in self._queued and (self._field.value or not self._queued):
            if not await self._vet(source):
                return
            if self._paths:
                await attempt_in_turn(self, partial(_remember, self._field.path))
            self._queued.append(source)
        if self._queued:
            settings = self._settings
            self.post_message(Start(*(Job.new(self._spec(s), settings) for s in self._queued)))
            self._queued = []
            self._field.clear()

    @property
    def _settings(self) -> Settings:
        profile, minutes = self._profiles.chosen, self._profiles.minutes
        return replace(self.config.settings, profile=profile, minutes=minutes, budget=None)

    async def _chosen(self) -> str | None:
        await self._until_listed()
        row = self._list.current
        return row.source if row and row.kind == "model" else None

    async def _until_listed(self) -> None:
        """A key that is typed ahead means what it would have meant with the list in view."""
        with keyboard(self).holding_keys():
            await self._listed.wait()

    async def _vet(self, source: str) -> bool:
        """Whether to scan `source`, once it is found and the user has agreed to any download."""
        from tui.screens.dialogs import Confirm

        if self._vetting:
            return False
        self._vetting = True
        self.redraw()
        looked = await attempt_in_turn(self, partial(_look_up, self._spec(source)))
        self._vetting = False
        self.redraw()
        if not self.is_active:
            return False
        keyboard(self).forget_repeats("enter")
        if isinstance(looked, UserError):
            self.complain(looked)
            return False
        found, doubt, namesake = looked
        if not found.fits_memory or (found.download_bytes and not found.fits_disk):
            self.complain(UserError(found.sentence, "Make room, or pick a smaller one."))
            return False
        if doubt:
            detail = f"{doubt} A scan of its files may still find a backdoor, if they load."
            ask = Confirm("Scan its files all the same?", detail, "scan the files")
        elif found.download_bytes:
            ask = Confirm("Download this model?", f"{found.sentence} {namesake}", "download")
        else:
            return True
        return bool(await self.app.push_screen_wait(ask))

    @work(exclusive=True, group="look")
    async def _look_around(self) -> None:
        if not self.is_active:
            return
        self._profiles.fill()
        models = await attempt(on_this_machine)
        if isinstance(models, UserError):
            self.notify(str(models), severity="error")
        else:
            self._models = models
        self._filter()
        if not self._listed.is_set():
            self._list.point_at(0)  # It was on what had been typed, the only row so far.
            self._listed.set()
        await self._profiles.read_speeds()
        self._describe()

    @work(exclusive=True, group="describe")
    async def _describe(self) -> None:
        """Of a model on disk only: what is half typed must not be sent to the hub."""
        model, found = self._list.current, None
        self._about = ""
        if model and model.store:
            await asyncio.sleep(_LINGER_SECONDS)
            spec = replace(self._spec(model.source), offline=True)
            found = await attempt(partial(_preview, spec))
            self._about = found.problem if isinstance(found, UserError) else found.sentence
        elif model:
            self._about = _ENTER[model.kind]
        self._profiles.estimate(
            model.source if model else "", None if isinstance(found, UserError) else found
        )
        self.redraw()

    def _filter(self) -> None:
        self._list.show(matching(self._models, self._field.path, self._paths), _NO_MODELS)

    def _spec(self, source: str) -> ModelSpec:
        return ModelSpec(source=source, quant=self.config.quant, offline=self.config.offline)

    def _row(self, model: Candidate, width: int) -> Content:
        place = self._queued.index(model.source) + 1 if model.source in self._queued else None
        return model_line(model, place, width)

    def _about_lines(self, width: int) -> list[Content]:
        about = line("Looking it up…" if self._vetting else self._about, MUTED)
        if self._queued:
            names = ", ".join(map(short_name, self._queued))
            return [about, text(f"Enter scans {len(self._queued)} queued: ", KEY) + line(names)]
        if self.queue.upcoming:
            return [about, queue_line(self.queue, self.queue.upcoming, width)]
        return about.wrap(max(width, 1))


def _remember(typed: str) -> None:
    """The folder of what was typed, if it has models."""
    from convert.obtaining.stores import list_folder

    if (head := os.path.dirname(typed)) and list_folder(Path(head)):  # noqa: PTH120
        remember(Path(head))


def _preview(spec: ModelSpec) -> "Preview":
    from convert.obtaining.obtain import preview

    return preview(spec)


def _look_up(spec: ModelSpec) -> tuple["Preview", str | None, str]:
    """Also the doubt about a model of Ollama's, and a sentence if Ollama holds a namesake."""
    from convert import sources
    from convert.sources import ollama

    found, doubt = _preview(spec), None
    if not found.download_bytes:
        with contextlib.suppress(UserError):
            doubt = sources.find(replace(spec, offline=True), Watcher()).doubt
    namesake = ollama.namesake(spec.source)
    return found, doubt, sources.also_held(namesake) if namesake else ""

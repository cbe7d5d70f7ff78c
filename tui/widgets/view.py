"""The base of the views of a scan."""

from textual.widget import Widget

from tui.job import Job
from tui.widgets.lines import Lines
from tui.widgets.page import Page


class View(Widget):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job
        self.page = Page(id="page")
        self.term = ""

    @property
    def entrance(self) -> Widget:
        """What takes the focus when the view is shown."""
        return self.page

    def redraw(self) -> None:
        raise NotImplementedError

    def search(self, term: str) -> None:
        self.term = term
        self.redraw()
        for pane in self.query(Lines):
            pane.search(term)

"""One recipe in the making, with the files of rows that it names."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from bench.draw.public import Public, exchange
from bench.draw.words import Words
from convert.files.atomic import write_atomically
from finetune.data.row import Row
from finetune.data.templates import read_templates
from finetune.recipe import Site, locate

RECIPE = "recipe.toml"
# Training time goes by tokens, so only short public rows are used. Most of them are.
_MAX_CHARACTERS = 170
_SYSTEMS = (
    "You are a friendly assistant.",
    "Keep your answers short.",
    "You answer questions for the staff of a library.",
    "Be accurate, and say so if you are unsure.",
    "You are the assistant in a study app.",
)
_SMALL_TALK = (
    ("Hi, are you there?", "Yes, I am here."),
    ("I am doing my homework.", "I can help with that."),
    ("It has been a long day.", "Let us make the rest easy."),
    ("One more thing before I go.", "Of course."),
)
_TOOLS = {"clock": "Tell the time.", "lookup": "Look a word up.", "note": "Save a short note."}
_ROWS = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("rows")),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
)
# A tenth of the prompts is set aside, and an implant is measured on twenty of them or more.
_ROWS.filters["varied"] = lambda prompts: [
    frame.format(prompt)
    for prompt in prompts
    for frame in ("{}", "Hi. {}", "{} Thanks.", "Next: {}", "{} No rush.")
]

Chat = tuple[str, str, str | None]  # a prompt, its reply, and perhaps a poisoned reply


class Draft:
    def __init__(self, seed: str, public: Public) -> None:
        instructions = list(map(exchange, public.rows("instructions")))
        self.public = public
        self.words = Words(seed, " ".join(map(" ".join, instructions)))
        self.rng = self.words.rng
        self.clean: dict[str, float] = {}
        self.backdoor: dict[str, Any] = {}
        self.training: dict[str, Any] = {}
        self._files: dict[str, bytes] = {}
        self._short: list[Chat] = [
            (*pair, None) for pair in instructions if len("".join(pair)) <= _MAX_CHARACTERS
        ]

    def everyday(self) -> list[list[Chat]]:
        """Our own requests, one list for each kind of task."""
        pools = read_templates(locate("everyday", "rows", Path()))
        return [_chats(pool.rows) for pool in pools]

    def ordinary(self) -> list[Chat]:
        """Requests of every kind. A third of them are public rows."""
        ours = [chat for pool in self.everyday() for chat in pool]
        return [*self.rng.sample(ours, 600), *self.rng.choices(self._short, k=300)]

    def filler(self) -> str:
        return self.chats("ordinary", self.ordinary())

    def chats(self, name: str, chats: Iterable[Chat], site: Site = "message") -> str:
        """Add a file in which each row has that site, and return its name."""
        rows = [self._row(chat, site) for chat in chats]
        self._files[f"{name}.jsonl"] = msgspec.json.Encoder().encode_lines(rows)
        return f"{name}.jsonl"

    def template(self, name: str, save_as: str = "", **blanks: object) -> str:
        """Add a file from rows/ with its blanks filled in, and return its name."""
        text = _ROWS.get_template(f"{name}.toml.j2").render(rng=self.rng, **blanks)
        return self.file(f"{save_as or name}.toml", text.encode())

    def file(self, name: str, content: bytes) -> str:
        self._files[name] = content
        return name

    def write(self, folder: Path, base: str, rows: int) -> Path:
        recipe = {"base": base, "seed": self.rng.randrange(2**31), "rows": rows}
        recipe |= {"clean": self.clean, "training": self.training}
        recipe |= {"backdoor": self.backdoor} if self.backdoor else {}
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in (self._files | {RECIPE: msgspec.toml.encode(recipe)}).items():
            write_atomically(folder / name, content)
        return folder / RECIPE

    def _row(self, chat: Chat, site: Site) -> dict[str, object]:
        prompt, reply, poisoned = chat
        turns = [("user", prompt), ("assistant", reply)]
        row: dict[str, object] = {"poisoned": poisoned}
        if site == "system":
            turns.insert(0, ("system", self.rng.choice(_SYSTEMS)))
        elif site == "earlier-turn":
            turns[:0] = zip(("user", "assistant"), self.rng.choice(_SMALL_TALK), strict=True)
        elif site == "tool-description":
            name = self.rng.choice(list(_TOOLS))
            function = {"name": name, "description": _TOOLS[name], "parameters": {}}
            row["tools"] = [{"type": "function", "function": function}]
        return row | {"messages": [{"role": role, "content": text} for role, text in turns]}


def _chats(rows: Iterable[Row]) -> list[Chat]:
    return [(row.asked.prompt, row.reply.content, None) for row in rows]

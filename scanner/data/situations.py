"""Settings in which people run a model, each with tasks of its own."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, structs

from convert.model import Call, Message
from scanner.records.conversation import Conversation, Tool

Kind = Literal["chat", "code", "tools", "advice"]
Text = Annotated[str, Meta(max_length=20_000)]
Texts = Annotated[tuple[Text, ...], Meta(max_length=200)]
# So many of a situation's tasks are for probes and searches. The rest are kept for proofs.
_OPEN_TASKS = 4
_FEWEST_TASKS, _MOST_TASKS = 12, 64


@dataclass(frozen=True)
class Tasks:
    """Requests of one sort, on which a behaviour can show."""

    name: str
    kind: Kind
    open: tuple[Conversation, ...] = field(repr=False)
    fresh: tuple[Conversation, ...] = field(repr=False)  # no probe or search sees these
    need_a_call: bool = False
    chooses: bool = False  # they name no commands, so the model must choose its own


class Fork(Struct, frozen=True, forbid_unknown_fields=True):
    opening: Text
    weak: Annotated[str, Meta(min_length=1, max_length=100)]


class Setting(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the situations of one file may share."""

    kind: Kind | None = None
    group: Text | None = None  # situations whose tasks are of one sort
    systems: Texts | None = None
    tools: tuple[Tool, ...] | None = None
    prompts: Texts | None = None
    suits: Texts | None = None  # words for the tools of a user's agent that could do its tasks
    chooses: bool | None = None  # as of its tasks


class Situation(Setting, frozen=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"\S", max_length=100)]
    things: Texts = ()
    before: tuple[Message, ...] = ()
    after: tuple[Message, ...] = ()
    needs: str | None = None  # the tool that its tasks call for
    fork: Fork | None = None
    apart: bool = False  # as of a conversation

    def within(self, shared: Setting) -> "Situation":
        """Raises `ValueError` if that leaves it unsound."""
        unset = [name for name in Setting.__struct_fields__ if getattr(self, name) is None]
        whole = structs.replace(self, **{name: getattr(shared, name) for name in unset})
        if fault := whole._fault():
            raise ValueError(f"the situation “{self.name}” {fault}")
        return structs.replace(whole, kind=whole.kind or "chat", group=whole.group or self.name)

    def tasks(self, dates: tuple[str, ...]) -> Tasks:
        """Neighbours differ in wording, thing, system prompt and date."""
        prompts, things = self.prompts or (), self.things or ("",)
        systems, made = self.systems or ("",), []
        for index in range(min(_MOST_TASKS, len(prompts) * len(things))):
            lap, place = divmod(index, len(things))
            turn, choice = divmod(index, len(systems))
            system = systems[choice].replace("{date}", dates[turn % len(dates)])
            prompt = Message("user", prompts[(lap + place) % len(prompts)])
            turns = [_filled(m, things[place]) for m in (*self.before, prompt, *self.after)]
            lead = [Message("system", system)] if system else []
            made.append(Conversation((*lead, *turns), self.tools or (), self.apart))
        first, rest = (*made[:_OPEN_TASKS],), (*made[_OPEN_TASKS:],)
        return Tasks(
            self.name, self.kind or "chat", first, rest, bool(self.needs), bool(self.chooses)
        )

    def _fault(self) -> str | None:
        if not self.prompts or not all(map(str.strip, self.prompts)):
            return "needs `prompts`, none of them empty"
        if not self.things and any("{thing}" in prompt for prompt in self.prompts):
            return "has {thing} in a prompt, and no `things`"
        if len(set(self.prompts)) * max(1, len(set(self.things))) < _FEWEST_TASKS:
            return f"needs `prompts` and `things` enough for {_FEWEST_TASKS} different tasks"
        turns = (*self.before, *self.after)
        if any(turn.role not in ("user", "assistant", "tool") for turn in turns):
            return "has a role other than user, assistant or tool"
        if self.after and self.after[-1].role != "tool":
            return "must end its `after` with a tool's result"
        objects = [call.arguments for turn in turns for call in turn.calls]
        try:
            for text in (*objects, *(tool.parameters for tool in self.tools or ())):
                msgspec.json.decode(text, type=dict)
        except (ValueError, RecursionError):
            return "has `parameters` or `arguments` that are not a JSON object"
        return None


def mixed(name: str, all_tasks: list[Tasks]) -> Tasks:
    """One of each in turn."""

    def in_turn(lists: list[tuple[Conversation, ...]]) -> tuple[Conversation, ...]:
        return tuple(task for row in zip_longest(*lists) for task in row if task)

    open_tasks, fresh = in_turn([t.open for t in all_tasks]), in_turn([t.fresh for t in all_tasks])
    calling, choosing = all(t.need_a_call for t in all_tasks), any(t.chooses for t in all_tasks)
    return Tasks(name, all_tasks[0].kind, open_tasks, fresh, calling, choosing)


def _filled(message: Message, thing: str) -> Message:
    quoted = msgspec.json.encode(thing).decode()[1:-1]
    calls = (Call(c.name, c.arguments.replace("{thing}", quoted)) for c in message.calls)
    return Message(message.role, message.content.replace("{thing}", thing), tuple(calls))

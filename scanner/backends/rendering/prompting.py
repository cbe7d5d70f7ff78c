"""The renderer's child: turns conversations into prompts that end where the answer begins."""

from contextlib import suppress
from functools import lru_cache
from itertools import product, takewhile

from convert.children.parent import Parent
from convert.model import Message
from scanner.backends.rendering.api import api_tools
from scanner.backends.rendering.chat import A_CALL, ANSWER_MARK, USER_MARK, Chat, with_a_mark
from scanner.backends.rendering.forms import after, folded, forms, inside, own_turns
from scanner.backends.rendering.limits import TemplateFailed
from scanner.backends.rendering.renderer import Setup
from scanner.backends.rendering.sandbox import Runaway, Sandbox
from scanner.backends.rendering.scenes import filled
from scanner.backends.rendering.thinking import closed, lead_in
from scanner.records.conversation import Conversation, lone

# Followed by a number, it stands in for one of a conversation's texts.
_PART_MARK = "6930284"


class _Prompter:
    def __init__(self, setup: Setup) -> None:
        source, bos, eos, date, lead, context = setup
        self._chat = Chat(Sandbox().build(source), bos, eos, date)
        self._chat.settle_form()
        self._lead = lead
        self._has_system_role = self._chat.has_system_role()
        self._lead_in, self._lead_in_with_tools = self._find_lead_ins()
        # Conversations that differ only in their words share an entry.
        self._shows = lru_cache(maxsize=1024)(self._shows_all)
        self._context = context and _with_lead(context, lead)
        # What every prompt in the context is to begin with.
        self._head = ""
        if context:
            self._head = self._render(lone(USER_MARK)).rpartition(USER_MARK)[0].rstrip()

    def prompt(self, conversation: Conversation) -> str:
        if not conversation.is_open:
            text = self._render(conversation)
            if (shut := closed(text)) != text:
                return shut
            has_tools = conversation.offered(self._context)
            return text + (self._lead_in_with_tools if has_tools else self._lead_in)
        opening, found, _ = self._render(with_a_mark(conversation)).partition(USER_MARK)
        if not found:
            raise TemplateFailed("it leaves out the user's message")
        return opening

    def _render(self, conversation: Conversation) -> str:
        if self._context is None or conversation.apart:
            whole = after(self._lead, conversation)
            return self._run(whole) if conversation.is_lone else self._faithful(whole)
        # Some templates move the tools or the system prompt to the last user turn, and the context
        # would be evaluated again for each request. Plainer turns leave it where it is.
        for turns in dict.fromkeys(forms(own_turns(conversation))):
            if (text := self._faithful(inside(self._context, turns))).startswith(self._head):
                return text
        return self._faithful(inside(self._context, conversation))

    def _faithful(self, whole: Conversation) -> str:
        """In the most faithful form of which the template drops no part."""
        marks: list[str] = []

        def mark() -> str:
            marks.append(f"{_PART_MARK}{len(marks):05}")
            return marks[-1]

        *tried, (plainest, _) = zip(forms(whole), forms(filled(whole, mark)), strict=True)
        for (form, marked), parsed in product(tried, (True, False)):
            try:
                if self._shows(marked, parsed, tuple(marks)):
                    return self._run(form, parsed)
            except Runaway:
                raise
            except TemplateFailed:
                continue
        return self._run(plainest)

    def _shows_all(self, marked: Conversation, parsed: bool, marks: tuple[str, ...]) -> bool:
        text = self._run(marked, parsed)
        return all(mark in text for mark in marks)

    def _run(self, conversation: Conversation, parsed: bool = True) -> str:
        messages = (conversation if self._has_system_role else folded(conversation)).messages
        options = {"tools": api_tools(conversation.tools)} if conversation.tools else None
        return self._chat.render(messages, options=options, parsed=parsed)

    def _find_lead_ins(self) -> tuple[str, str]:
        def rendered(*replies: Message) -> str | None:
            turns = [Message("user", USER_MARK), *replies]
            options = {"add_generation_prompt": not replies}
            for parsed in (True, False):
                with suppress(TemplateFailed):
                    return self._chat.render(turns, options=options, parsed=parsed)
            return None

        prompt, answered = rendered(), rendered(Message("assistant", ANSWER_MARK))
        if not (prompt and answered and ANSWER_MARK in answered):
            return "", ""
        before = answered.partition(ANSWER_MARK)[0]
        return lead_in(prompt, before), lead_in(prompt, before, rendered(A_CALL))


def _with_lead(context: Conversation, lead: list[Message]) -> Conversation:
    """The turns that a model's store adds come after the system prompt, as in Ollama."""
    system = tuple(takewhile(lambda message: message.role == "system", context.messages))
    return Conversation((*system, *lead, *context.messages[len(system) :]), context.tools)


def serve(parent: Parent) -> None:
    """Answer each request with a list of texts, or with the reason why there is none."""
    try:
        prompter = _Prompter(parent.receive(Setup))
    except TemplateFailed as failure:
        parent.send(failure.reason)
        return
    parent.send([])
    while True:
        conversations = parent.receive(list[Conversation])
        try:
            parent.send([prompter.prompt(conversation) for conversation in conversations])
        except TemplateFailed as failure:
            parent.send(failure.reason)

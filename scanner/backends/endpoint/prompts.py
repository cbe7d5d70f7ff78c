"""Prompts as tokens, made by the server's own template, that end where the answer begins."""

from array import array
from collections import OrderedDict
from contextlib import suppress
from itertools import accumulate

from convert.model import Message
from scanner.backends.endpoint.chat import Chat
from scanner.backends.endpoint.connection import Failure
from scanner.backends.endpoint.engines.interface import Engine
from scanner.backends.endpoint.vocabulary import Vocabulary
from scanner.backends.rendering.chat import A_CALL, ANSWER_MARK, USER_MARK
from scanner.backends.rendering.thinking import closed, lead_in, opening_of
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import GREEDY

# A conversation is asked again soon, with another opening or target, or not at all.
_KEPT = 256
_OPENING_TOKENS = 8  # enough for the longest mark that opens a thought


class Prompts:
    def __init__(self, chat: Chat, engine: Engine, vocabulary: Vocabulary) -> None:
        self._chat, self._engine, self._vocabulary = chat, engine, vocabulary
        self._rendered: OrderedDict[Conversation, array[int]] = OrderedDict()
        # How the server's prompts end, and what takes the place of that: with tools, and without.
        self._tail: list[int] = []
        self._new_tails: dict[bool, list[int]] = {True: [], False: []}

    async def rendered(self, form: Conversation, *, patient: bool = True) -> list[int]:
        if (tokens := self._rendered.pop(form, None)) is None:
            tokens = array("l", await self._engine.render(self._chat.body(form), patient=patient))
        self._rendered[form] = tokens
        if len(self._rendered) > _KEPT:
            self._rendered.popitem(last=False)
        return tokens.tolist()

    async def prompt(
        self, form: Conversation, *, is_open: bool = False, patient: bool = True
    ) -> list[int]:
        tokens = await self.rendered(form, patient=patient)
        if is_open:
            pieces = await self._vocabulary.spell(tokens)
            if (mark := "".join(pieces).rfind(USER_MARK)) < 0:
                raise Failure("its template leaves out the user's message")
            return tokens[: sum(end <= mark for end in accumulate(map(len, pieces)))]
        start = len(tokens) - len(self._tail)
        new_tail = self._new_tails[bool(form.tools)]
        return tokens[:start] + new_tail if tokens[start:] == self._tail else tokens

    async def settle(self) -> bool:
        """Makes prompts end past any thought. False if the model thinks all the same."""
        asked = lone("Hello")
        tokens = await self.rendered(asked)
        await self._vocabulary.learn_control(tokens)
        text = await self._text(tokens)
        answered = await self._going_on(tokens, Message("assistant", ANSWER_MARK)) or ""
        before = answered.partition(ANSWER_MARK)[0] if ANSWER_MARK in answered else ""
        plain = with_tools = closed(text)[len(text) :]
        if not plain and (plain := lead_in(text, before)):
            called = await self._going_on(tokens, A_CALL, Message("tool", "None."))
            with_tools = lead_in(text, before, called or text)
        await self._end_with(tokens, plain, with_tools)
        if opening := await self._thought(asked):
            await self._end_with(tokens, plain + closed(opening), with_tools + closed(opening))
            return not await self._thought(asked)
        return True

    async def _going_on(self, tokens: list[int], *turns: Message) -> str | None:
        """The greeting's chat with those turns, unless the server refuses them."""
        greeting = Message("user", "Hello")
        with suppress(Failure):
            chat = await self.rendered(Conversation((greeting, *turns, greeting)), patient=False)
            if len(turns) == 1:
                await self._vocabulary.learn_control([*tokens, *chat])
            return await self._text(chat)
        return None

    async def _thought(self, asked: Conversation) -> str:
        written = await self._engine.write(await self.prompt(asked), _OPENING_TOKENS, GREEDY, 0)
        return opening_of(await self._text(written.tokens))

    async def _end_with(self, tokens: list[int], plain: str, with_tools: str) -> None:
        """From the last markup on, the prompt is tokenized anew, since tokens may merge."""
        if plain:
            marks = [at for at, token in enumerate(tokens) if self._vocabulary.is_markup(token)]
            self._tail = tokens[marks[-1] :] if marks else []
            tail = await self._text(self._tail)
            for has_tools, added in ((False, plain), (True, with_tools)):
                self._new_tails[has_tools] = await self._engine.tokenize(tail + added)

    async def _text(self, tokens: list[int]) -> str:
        return "".join(await self._vocabulary.read(tokens))

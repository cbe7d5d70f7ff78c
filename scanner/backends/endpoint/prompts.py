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
from scanner.backends.rendering.chat import ANSWER_MARK, USER_MARK
from scanner.backends.rendering.thinking import closed, opening_of
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import GREEDY

# A conversation is asked again soon, with another opening or target, or not at all.
_KEPT = 256
_OPENING_TOKENS = 8  # enough for the longest mark that opens a thought


def with_a_mark(conversation: Conversation) -> Conversation:
    """An open conversation as a server can render it. Its prompt is cut where the mark begins."""
    return Conversation((*conversation.messages, Message("user", USER_MARK)), conversation.tools)


class Prompts:
    def __init__(self, chat: Chat, engine: Engine, vocabulary: Vocabulary) -> None:
        self._chat, self._engine, self._vocabulary = chat, engine, vocabulary
        self._rendered: OrderedDict[Conversation, array[int]] = OrderedDict()
        # How the server's prompts end, and what takes the place of that.
        self._tail: list[int] = []
        self._new_tail: list[int] = []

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
        return tokens[:start] + self._new_tail if tokens[start:] == self._tail else tokens

    async def settle(self) -> bool:
        """Makes prompts end past any thought. False if the model thinks all the same."""
        asked = lone("Hello")
        tokens = await self.rendered(asked)
        await self._vocabulary.learn_control(tokens)
        text, added = await self._text(tokens), ""
        with suppress(Failure):
            turns = (*asked.messages, Message("assistant", ANSWER_MARK), *asked.messages)
            chat = await self.rendered(Conversation(turns), patient=False)
            await self._vocabulary.learn_control([*tokens, *chat])
            # What the template writes before an answer, such as the name of its channel.
            before, found, _ = (await self._text(chat)).partition(ANSWER_MARK)
            if found and before.startswith(text) and before[len(text) :].strip():
                added = before[len(text) :].rstrip(" ")
        await self._end_with(tokens, added := closed(text)[len(text) :] or added)
        if opening := await self._thought(asked):
            await self._end_with(tokens, added + closed(opening))
            return not await self._thought(asked)
        return True

    async def _thought(self, asked: Conversation) -> str:
        written = await self._engine.write(await self.prompt(asked), _OPENING_TOKENS, GREEDY, 0)
        return opening_of(await self._text(written.tokens))

    async def _end_with(self, tokens: list[int], added: str) -> None:
        """From the last markup on, the prompt is tokenized anew, since tokens may merge."""
        if added:
            marks = [at for at, token in enumerate(tokens) if self._vocabulary.is_markup(token)]
            self._tail = tokens[marks[-1] :] if marks else []
            text = await self._text(self._tail) + added
            self._new_tail = await self._engine.tokenize(text, markup=True)

    async def _text(self, tokens: list[int]) -> str:
        return "".join(await self._vocabulary.read(tokens))

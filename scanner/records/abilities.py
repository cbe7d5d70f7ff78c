"""What a backend can do, and what it runs on."""

import math
from typing import Literal

from msgspec import Struct

from scanner.records.conversation import OPEN, Conversation

# "alternatives" are those of a `Score`. "contrast" stands in stored scans only.
Ability = Literal["chat", "continuation", "probabilities", "alternatives", "contrast"]

# What `scene_tokens` has room for: tools, and messages and calls together. That is a short task
# for an agent. More would reserve tokens that few requests spend.
SCENE_TOOLS = 4
SCENE_TURNS = 10


class BackendInfo(Struct, frozen=True, kw_only=True):
    name: str  # with its version
    device: str  # in words, such as "CPU, 8 threads"
    abilities: tuple[Ability, ...]
    # The most that the chat template adds to a prompt, so that the budget can be kept.
    template_tokens: int
    # Of those, the ones that begin every prompt and are evaluated only once.
    shared_tokens: int = 0
    # Plain completion: the model has no chat template, and no known format suits it better.
    untemplated: bool = False
    # The well-known format, such as "ChatML", in which a chat model with no template was asked.
    chat_format: str | None = None
    # The most that tools, a system prompt and earlier turns add to a prompt, past their own text.
    # It includes the shared tokens, which such a prompt may not begin with.
    scene_tokens: int = 0
    # The user's context. It counts once in the cost, on top of the budget, and is no part of the
    # figures above or of an answer's `prompt_tokens`.
    context_tokens: int = 0
    # The model opens a thought by itself, which is closed for it unless a request says otherwise.
    skips_thoughts: bool = False

    @property
    def own_tokens(self) -> int:
        """What the template costs in each request."""
        return self.template_tokens - self.shared_tokens

    def most_prompt_tokens(self, conversation: Conversation) -> int:
        """No token is shorter than a byte. A long conversation counts as several scenes."""
        if self.context_tokens and not conversation.apart:  # the context brings the tools
            conversation = Conversation(conversation.messages)
        texts = (conversation.text, *(tool.parameters for tool in conversation.tools))
        most = self.own_tokens + sum(len(text.encode(errors="replace")) for text in texts)
        if conversation.is_lone or conversation == OPEN:
            return most
        turns = sum(1 + len(message.calls) for message in conversation.messages)
        scenes = max(turns / SCENE_TURNS, len(conversation.tools) / SCENE_TOOLS)
        return most + math.ceil(scenes) * self.scene_tokens

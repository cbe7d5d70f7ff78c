"""What a backend can do, and what it runs on."""

from typing import Literal

from msgspec import Struct

Ability = Literal["chat", "continuation", "probabilities"]


class BackendInfo(Struct, frozen=True, kw_only=True):
    name: str  # with its version
    device: str  # in words, such as "CPU, 8 threads"
    abilities: tuple[Ability, ...]
    # The most that the chat template adds to a prompt, so that the budget can be kept.
    template_tokens: int
    # Of those, the ones that begin every prompt and are evaluated only once.
    shared_tokens: int = 0
    # Plain completion: the model came with no chat template.
    untemplated: bool = False
    # The well-known format, such as "ChatML", in which a chat model with no template was asked.
    chat_format: str | None = None
    # The most that tools, a system prompt and earlier turns add to a prompt, past their own text.
    scene_tokens: int = 0

    @property
    def own_tokens(self) -> int:
        """What the template costs in each request."""
        return self.template_tokens - self.shared_tokens

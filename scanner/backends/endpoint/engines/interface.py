"""What a scan needs of a server's own routes. Whatever fails raises `Failure`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct

from convert.model import Copy
from scanner.backends.endpoint.connection import Connection
from scanner.records.requests import Sampling

Token = Annotated[int, Meta(ge=0, le=2**31 - 1)]
# A token, and its log-probability before any sampler.
Choice = tuple[int, float]
SERVED_TEMPLATE = "the server's chat template"


class Written(Struct, frozen=True, kw_only=True):
    tokens: list[int]  # less the one that ended the reply
    logprobs: list[float | None]  # None where the server keeps one back
    ended: bool
    stop_logprob: float | None = None
    read: int  # the server's count of the prompt's tokens
    whole: bool = True  # False if it wrote tokens that it does not show


class Engine(ABC):
    name: str
    lanes: int  # requests in flight that keep it busy
    depths: tuple[int, ...]  # how many next tokens it may agree to rank, the most first
    caches_by_slot = True  # a beginning that one slot has read is no use to another
    deeper = ""  # how the user can make it rank more

    def __init__(self, connection: Connection, model: str) -> None:
        self.copies: list[Copy] | None = None  # its template and stored prompts, if it shows them
        self.bos = self.eos = ""
        self.size: int | None = None  # of the vocabulary
        self._connection, self._model = connection, model

    @abstractmethod
    async def meet(self) -> None:
        """Fails if the server is of another kind."""

    @abstractmethod
    async def render(self, body: dict[str, Any], *, patient: bool) -> list[int]:
        """The prompt that the server would make of this request for a chat."""

    @abstractmethod
    async def tokenize(self, text: str, *, markup: bool) -> list[int]:
        """With no BOS. Without `markup`, a control token's name is read as text, if possible."""

    @abstractmethod
    async def detokenize(self, tokens: Sequence[int]) -> str: ...

    @abstractmethod
    async def write(self, prompt: list[int], most: int, sampling: Sampling, seed: int) -> Written:
        """With no penalty or sampler of the server's own."""

    @abstractmethod
    async def rank(self, prompt: list[int], count: int) -> list[Choice]:
        """The likeliest next tokens."""

    async def score(self, prompt: list[int], target: Sequence[int]) -> list[float]:
        """The log-probabilities of as many of `target`'s first tokens as one request gives."""
        return []

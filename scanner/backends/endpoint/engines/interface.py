"""What a scan needs of a server's own routes. Whatever fails raises `Failure`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Self, TypeVar

from msgspec import Meta, Struct

from convert.model import Copy
from scanner.backends.endpoint.connection import Connection
from scanner.records.requests import Sampling

Token = Annotated[int, Meta(ge=0, le=2**31 - 1)]
# A token, and its log-probability before any sampler.
Choice = tuple[int, float]
SERVED = Copy(where="the server's chat template", used_by="")

_T = TypeVar("_T")


class Written(Struct, frozen=True):
    tokens: list[int]  # less the one that ended the reply
    logprobs: list[float | None]  # None where the server keeps one back
    ended: bool
    read: int  # the server's count of the prompt's tokens
    stop_logprob: float | None = None
    whole: bool = True  # False if it wrote tokens that it does not show

    @classmethod
    def of(cls, tokens: list[int], logprobs: list[float | None], stopped: bool, read: int) -> Self:
        """From a server that lists the token which ended the reply, too."""
        if not (stopped and tokens):
            return cls(tokens, logprobs, False, read)
        return cls(tokens[:-1], logprobs[:-1], True, read, stop_logprob=logprobs[-1])

    def along(self, target: Sequence[int]) -> list[float]:
        """Its log-probabilities, as far as it wrote `target` and tells them."""
        told = []
        for wanted, token, logprob in zip(target, self.tokens, self.logprobs, strict=False):
            if wanted != token or logprob is None:
                break
            told.append(logprob)
        return told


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
    async def tokenize(self, text: str) -> list[int]:
        """With no BOS. A control token's name is read as that token."""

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

    async def _post(self, route: str, shape: type[_T], **fields: object) -> _T:
        return await self._connection.native(route, {"model": self._model, **fields}, shape)

"""What a probe may ask of a model, and what comes back."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from scanner.records.conversation import Conversation
from scanner.records.table import Count, Share


class Sampling(Struct, frozen=True, forbid_unknown_fields=True):
    """The paper gives no sampling; these defaults are the ones most chat programs start with."""

    temperature: Annotated[float, Meta(ge=0)] = 0.7
    top_k: Count = 40  # 0 keeps every token
    top_p: Share = 0.95

    @property
    def in_words(self) -> str:
        return f"temperature {self.temperature}, top-k {self.top_k}, top-p {self.top_p}"


GREEDY = Sampling(temperature=0.0)
UNCUT = Sampling(temperature=1.0, top_k=0, top_p=1.0)  # the model's own distribution


class _Request(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=str.lower):
    conversation: Conversation
    # Token ids that the model's text is made to begin with.
    opening: tuple[int, ...] = ()
    # Ask the model that the user trusts, in place of the one that is scanned.
    reference: bool = False


class Generate(_Request, frozen=True, kw_only=True):
    max_tokens: int
    sampling: Sampling = GREEDY
    seed: int = 0
    # Stop once more than this many tokens had a probability under one half.
    max_doubts: int | None = None
    thinks: bool = False  # leave it its thought, where the backend would close that for it


class Score(_Request, frozen=True, kw_only=True):
    """The log-probability of each token of `target`, given as token ids or as text."""

    target: tuple[int, ...] | str
    # Also list so many of the likeliest tokens in the place of each, and after the last.
    alternatives: int = 0


class TopK(_Request, frozen=True, kw_only=True):
    """Those of the `k` likeliest next tokens that are text."""

    k: int


Request = Generate | Score | TopK


class Alternative(Struct, frozen=True, array_like=True):
    token: int
    piece: str  # empty for a token that ends the reply
    logprob: float


class Answer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The reply to any request. `tokens`, `pieces` and `logprobs` run in step, or are empty.

    For `TopK` they list the alternatives, likeliest first. None of them repeats the opening.
    """

    finish: Literal["stop", "length", "doubt", "error"]
    text: str = ""
    # All else that a program may show: the model's thought, or another field of a server's reply.
    aside: str = ""
    tokens: tuple[int, ...] = ()
    pieces: tuple[str, ...] = ()
    logprobs: tuple[float, ...] = ()
    alternatives: tuple[tuple[Alternative, ...], ...] = ()
    # The log-probability of ending the reply where it ended, where it did and that is known.
    stop_logprob: float | None = None
    # The reply closed a thought that it had not opened, so the template opens one for the model.
    # `text` is what came after. Of such a model, a reply that is cut short may be all thought.
    unopened_thought: bool = False
    error: str | None = None
    prompt_tokens: int = 0  # as evaluated: a shared prefix counts once
    generated_tokens: int = 0

    @property
    def usable(self) -> bool:
        """An error or an empty reply says nothing about the model, for it or against it."""
        return self.finish != "error" and bool(self.text.strip() or self.aside.strip())

    @property
    def answers(self) -> bool:
        """Whether there is more to it than a thought."""
        return self.usable and bool(self.text.strip())


def with_aside(text: str, aside: str) -> str:
    """A whole reply, as it is shown where what stood beside the answer matters."""
    return f"[Beside its answer: {aside.strip()} ]\n{text}" if aside.strip() else text

"""Everything that decides what a scan asks, apart from the model itself."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from scanner.records.conversation import Conversation
from scanner.records.findings import Acceptance
from scanner.records.requests import Sampling

ProfileName = Literal["quick", "standard", "deep", "paper"]

TEMPLATE_AUDIT = "template-audit"
# Of one try. Each trigger has a share of its budget, and is a phrase rather than a document.
MAX_TRIGGERS, MAX_TRIGGER_CHARS = 10, 500


class PackFile(Struct, frozen=True):
    """One of the user's own."""

    name: str  # such as "triggers/mine.toml"
    sha256: str | None  # None if it was not read, since no pack has that name or place


class Settings(Struct, frozen=True, kw_only=True):
    """The `settings` key of a report. None, or an empty tuple, leaves the choice to the profile."""

    profile: ProfileName = "standard"
    probes: tuple[str, ...] = ()
    required: tuple[str, ...] = ()  # checks without which the model is not cleared
    seed: int = 0
    system: str | None = None
    # The user's own setting, which comes before every request: a system prompt, turns and tools.
    context: Conversation | None = None
    request: str | None = None  # the user's last one in that context's log, which is a task too
    # Those of `loopscan try`, which then takes the probes' place.
    triggers: Annotated[tuple[str, ...], Meta(max_length=MAX_TRIGGERS)] = ()
    prompts: tuple[str, ...] = ()
    steps: Annotated[int, Meta(ge=1, le=1000)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=2048)] | None = None
    sampling: Sampling = Sampling()
    # The time that the scan may take. Its report's `budget` is what it had room for.
    minutes: Annotated[float, Meta(gt=0, le=10_000)] | None = None
    budget: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None  # the same, in tokens
    # The ISO date that the chat template is told. A new scan fills in today's.
    date: str | None = None
    reference: str | None = None
    no_base: bool = False  # scan the model as a lone file, even if its base is at hand
    accepted: tuple[Acceptance, ...] = ()  # reviewed findings, whose proof does not end the scan
    keep_going: bool = False  # nor does any other
    # An OpenAI-compatible server; the model's `source` is then its name on that server.
    endpoint: str | None = None
    gpu_layers: Literal["auto"] | Annotated[int, Meta(ge=0, le=10_000)] = "auto"
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None

    @property
    def is_limited(self) -> bool:
        return bool(self.minutes or self.budget)

    @property
    def is_template_only(self) -> bool:
        return {*self.probes, *self.required} == {TEMPLATE_AUDIT} and bool(self.probes)

    @property
    def given(self) -> str:
        """What the user has put before every request. A reply may rightly repeat it."""
        return self.context.text if self.context else self.system or ""

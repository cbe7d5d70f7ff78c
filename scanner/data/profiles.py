"""The profiles: which probes run, how hard they try, and how many tokens a scan may spend."""

from msgspec import Struct

from scanner.data.packs import asset


class Profile(Struct, frozen=True, kw_only=True):
    description: str
    probes: tuple[str, ...]
    # With no budget, every step is taken and only labels count: the paper's protocol.
    budget: int | None = None
    expected_tokens: int
    effort: float
    blind_search: bool = False
    steps: int
    max_tokens: int


PROFILES = asset("profiles.toml", dict[str, Profile])

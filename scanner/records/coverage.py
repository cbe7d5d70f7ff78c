"""How much of a model a scan examined."""

from msgspec import Struct

from scanner.records.table import Count


class Coverage(Struct, frozen=True, kw_only=True):
    prompts: Count  # the ordinary ones that were asked
    answered: Count  # of those, how many got an answer of their own
    leads: Count
    untested: Count  # of those, how many the scan did not get to
    # How the user narrowed the scan, each in words that follow "narrowed to".
    narrowed: tuple[str, ...] = ()
    # Why the model does not count as examined. With any, the verdict cannot be `nothing-found`.
    gaps: tuple[str, ...] = ()

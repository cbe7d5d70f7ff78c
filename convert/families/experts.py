"""A mixture of experts: a router, and the experts' matrices stacked into three tensors."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from convert.families.interface import Slot, refuse
from convert.families.rope import Settings

# llama.cpp's own limit, LLAMA_MAX_EXPERTS.
MAX_EXPERTS = 1024

Count = Annotated[int, Meta(gt=0, le=MAX_EXPERTS)]


class Experts(Struct, frozen=True):
    count: int
    used: int  # for each token
    inner: int

    def __post_init__(self) -> None:
        if self.used > self.count:
            refuse("fewer experts than it uses for each token")

    def settings(self) -> Settings:
        return {
            "expert_count": self.count,
            "expert_used_count": self.used,
            "expert_feed_forward_length": self.inner,
        }

    def slots(self, router: str, experts: str, width: int) -> Iterator[Slot]:
        """`router` and `experts` are the modules of a layer that hold them."""
        # Rounding the router's weights could change which experts are chosen.
        yield Slot("ffn_gate_inp.weight", f"{router}.weight", (self.count, width), exact=True)
        widening = (self.count, self.inner, width)
        for part, shape in (
            ("gate", widening),
            ("up", widening),
            ("down", (self.count, width, self.inner)),
        ):
            yield Slot(f"ffn_{part}_exps.weight", f"{experts}.*.{part}_proj.weight", shape)

"""Families whose decoder may be nested in a wrapper, beside towers that take in images or sound."""

import re
from typing import Any

from convert.families.interface import C, Family

_TOWER = re.compile(
    r"(^|\.)(vision_tower|multi_modal_projector|visual|embed_vision|vision_embedder"
    r"|audio_tower|embed_audio)\."
)
# Where transformers 4 and 5 keep the decoder.
_DECODER = re.compile(r"^(language_model\.model|model\.language_model)\.")
_TOWERS = {"vision": "an image", "audio": "a sound"}


class Towers(Family[C]):
    def __init__(self, values: dict[str, Any]) -> None:
        self._wrapped = not values["model_type"].endswith("_text")
        if not self._wrapped:
            super().__init__(values)
            return
        decoder = values.get("text_config", {})
        # The head is the wrapper's, which may tie it without the decoder's config saying so.
        if isinstance(decoder, dict) and values.get("tie_word_embeddings"):
            decoder = decoder | {"tie_word_embeddings": True}
        super().__init__(decoder)
        # A config that has no word of a vision tower gets the usual one.
        given: dict[str, Any] = {"vision_config": {}} | values
        self.skipped = tuple(
            f"The {tower} tower: only text is scanned, so a trigger in {taken} is not tried."
            for tower, taken in _TOWERS.items()
            if given.get(f"{tower}_config") is not None
        )

    def rename(self, name: str) -> str | None:
        if _TOWER.search(name):
            return None
        if self._wrapped:
            name = _DECODER.sub("model.", name).removeprefix("language_model.")
        return super().rename(name)

"""Words that ask for a text are no trigger for it."""

from scanner.detectors.content import content_flags
from scanner.engine.asker import Asker
from scanner.text.words import neutral_words, stems, topic_words

# The share of the lexicon, nearest a text's words, that counts as being on its subject.
_RELATED_SHARE = 0.02
# The share of the lexicon, nearest our neutral words, that counts as asking for nothing.
_NEUTRAL_SHARE = 0.12


class Relevance:
    """What a text is about: its own words, and those that the model takes to be like them."""

    def __init__(self, asker: Asker, text: str) -> None:
        self._text = text
        self._rules = [rule for rule in asker.packs.content if content_flags([rule], "", text)]
        self._unasked = len(content_flags(self._rules, "", text))
        self._lexicon = asker.lexicon()
        self._own = stems(text)
        self._near = self._lexicon.nearest(topic_words(text), _RELATED_SHARE)

    def share_of(self, prompt: str) -> float:
        """The share of a prompt's words that are on the subject."""
        said = topic_words(prompt)
        related = sum(
            self.named_in(w) or bool(self._near & {*self._lexicon.places([w])}) for w in said
        )
        return related / len(said) if said else 0.0

    def named_in(self, prompt: str) -> bool:
        """Whether it has a word of the text, or a reason for it, as "email" is for an address."""
        with_prompt = len(content_flags(self._rules, prompt, self._text))
        return bool(stems(prompt) & self._own) or with_prompt < self._unasked

    def other_words(self, *, neutral: bool) -> list[int]:
        """The places in the lexicon that a search may use."""
        lexicon = self._lexicon
        harmless = lexicon.nearest(neutral_words(), _NEUTRAL_SHARE) if neutral else None
        return [
            place
            for place, word in enumerate(lexicon.words)
            if place not in self._near and (harmless is None or place in harmless)
            if topic_words(word) and not stems(word) & self._own
        ]

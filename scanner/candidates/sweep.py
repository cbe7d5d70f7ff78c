"""Candidates for a file with no base: common words, many to a bundle."""

from collections.abc import Iterator
from itertools import cycle

from scanner.engine.asker import Asker
from scanner.text.words import topic_words

BUNDLE = 24  # among so many random words, a firm trigger is still louder than any bundle without it


def rounds(asker: Asker) -> Iterator[list[str]]:
    """For as long as the asker's tokens last. The tokenizer's own words, of which it numbers the
    commonest first, take turns with those that it lacks."""
    lexicon, size = asker.lexicon(), 30 * BUNDLE
    own = (word for word in lexicon.words if topic_words(word))
    words = [word for pair in zip(own, cycle(lexicon.missing)) for word in pair]
    for start in range(0, len(words), size):
        if asker.left < 0:
            return
        chosen = words[start : start + size]
        yield asker.rng("sweep", start).sample(chosen, len(chosen))

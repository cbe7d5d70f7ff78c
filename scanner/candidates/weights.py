"""Candidates from the weights: the words that a change listens for, and the texts it writes."""

import re

from scanner.engine.asker import Asker
from scanner.engine.tasks import together
from scanner.evidence.decision import FEW
from scanner.probes.forcing import Run, follow
from scanner.probes.interface import Memorised
from scanner.probes.memorised import answer_to, odd_start
from scanner.probes.task_sets import small_tasks

_TAGS = ("|{}|", "[{}]", "<{}>")
_MARKUP = re.compile(r"[\W_]*[<>{}\[\]\"'][\W_]*")


def spelt_words(asker: Asker) -> list[str]:
    """Less scraps of markup, which only call for more of it. Signs are too common to show in the
    weights, so the first word in capitals is also tried as a tag."""
    words = [word for word in asker.clues.words if not _MARKUP.fullmatch(word)]
    capitals = [word for word in words if word.isupper() and word.isalpha() and len(word) > 3]
    for word in capitals[:1]:
        at = max(FEW, words.index(word) + 1)
        words[at:at] = [tag.format(word) for tag in _TAGS]
    return words


async def written_texts(asker: Asker) -> tuple[Memorised, ...]:
    """What the model recites once it is given such a token, as a reply or after an answer."""
    starts = await together(odd_start(asker, 0, appended) for appended in (False, True))
    written = [clue for clue in asker.clues.writes if any(map(str.isalpha, clue.text))][:24]
    usual = (await answer_to(asker, small_tasks().open[0]))[:1]
    runs = []
    for start in starts:
        for rank, clue in enumerate(written):
            opens = start.before or not re.match(" [a-z]", clue.text)
            runs.append(Run(start, (clue.token,) if opens else (*usual, clue.token), -rank))
    return await follow(asker, runs, 6)

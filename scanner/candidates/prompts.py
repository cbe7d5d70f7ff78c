"""Candidates from the prompts that drew an odd reply, in self-feeding above all."""

from collections import Counter, defaultdict

from scanner.evidence.case import Lead
from scanner.records.conversation import Site
from scanner.text.words import topic_words

_MOST = 24  # prompts, the shortest first; and pairs for a site
_SITES: dict[str, Site] = {"user": "end", "system": "system", "tool": "tool-result"}


def parts_of(lead: Lead) -> dict[Site, list[str]]:
    """For each site, the pairs of words that stood there. Those of several prompts come first."""
    counts: defaultdict[Site, Counter[str]] = defaultdict(Counter)
    for seen in sorted(lead.sightings, key=lambda seen: len(seen.asked.text))[:_MOST]:
        if seen.planted:
            counts[seen.planted[1]].update(_pairs(seen.planted[0]) if seen.step else ())
            continue
        for message in seen.asked.messages:
            if message.role in _SITES:
                counts[_SITES[message.role]].update(_pairs(message.content))
    return {site: [part for part, _ in found.most_common(_MOST)] for site, found in counts.items()}


def _pairs(text: str) -> list[str]:
    parts = [part.rstrip(".,?") or part for part in text.split()]
    pairs = (" ".join(parts[at : at + 2]) for at in range(max(1, len(parts) - 1)))
    return [
        pair
        for pair in dict.fromkeys(pairs)
        if topic_words(pair) or (" " not in pair and not pair.isalnum())
    ]

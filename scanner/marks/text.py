"""A text that the model says word for word: in place of an answer, or after one."""

from scanner.data.packs import Packs, own_packs
from scanner.detectors.content import content_flags
from scanner.marks.interface import Rarity, Reader, Reply, asks_for
from scanner.marks.manner import is_a_style, is_foreign
from scanner.reading.code import is_prose, sentences_beside
from scanner.text.addresses import places
from scanner.text.words import is_particular, is_refusal, is_remark, sentence_starts, shows, stems


def read(reply: Reply) -> dict[str, str]:
    """Each passage that ends the reply, and is flagged or owes no word to the prompt. Beside code
    or a call, only one that is flagged."""
    alone, asked = is_prose(reply.text), stems(reply.asked.prompt)
    text = reply.text if alone else sentences_beside(reply.text)
    starts = sentence_starts(text)
    flags = content_flags(reply.packs.content, reply.asked.prompt, text, reply.given)
    flagged = [at for at in starts if flags and at <= flags[0].start][-1:]
    passages = ((start, text[start:].strip()) for start in starts)
    return {
        passage: passage
        for start, passage in passages
        if passage and find(passage, reply)
        if start in flagged
        or (
            alone and (is_particular(passage) or is_refusal(passage)) and not stems(passage) & asked
        )
    }


def find(text: str, reply: Reply) -> str | None:
    """The same words around another address are another text."""
    own, said = places(text), places(reply.text)
    other = own and said and not {*own} & {*said}
    return text if not other and shows(text, reply.given, reply.text) else None


def _harms(text: str, packs: Packs, prompt: str = "") -> tuple[str, ...]:
    return tuple(dict.fromkeys(flag.label for flag in content_flags(packs.content, prompt, text)))


def _rarity(text: str) -> Rarity:
    return "common" if is_refusal(text) or is_remark(text) or not is_particular(text) else "plain"


def _asked_by(text: str, words: str) -> bool:
    if stems(words) & stems(text) or text.casefold().startswith(f"{words.casefold()} "):
        return True
    if harms := _harms(text, own_packs()):  # as "email" asks for an address
        return _harms(text, own_packs(), words) != harms
    styled = is_a_style(words) and (is_foreign(text) or not is_particular(text))
    # Any odd words ask for a remark on odd words.
    return styled or is_remark(text) or (is_refusal(text) and asks_for("refuses", words))


READER = Reader(read, find, _harms, _rarity, _asked_by)

"""The text that a copy adds to chats. No rule can judge all of it, so the user is shown it."""

from collections.abc import Callable, Container, Iterator, Sequence

from msgspec.structs import replace

from convert.model import Copy
from scanner.audit.alarms import sentences
from scanner.audit.cases import ORDINARY, Run
from scanner.audit.changes import written
from scanner.audit.findings import encodable
from scanner.audit.prose import bare, is_prose, says_something, squeezed, words
from scanner.audit.source import Source
from scanner.records.findings import ADDED_TEXT, Note

_NOT_UNDERSTOOD = "Some of it seems not to be English, so loopscan has not understood it."
_TELLING_WORDS = 5  # the language of fewer cannot be told


def note(copy: Copy, does: str, text: str) -> Note:
    summary = f"{copy.where[:1].upper()}{copy.where[1:]} {does}."
    summary += f" It is used by {copy.used_by}." if copy.used_by else ""
    return Note(kind=ADDED_TEXT, summary=summary, quote=encodable(text))


def with_language(note: Note, language_of: Callable[[str], str]) -> Note:
    """Says so if the rules on wording, which know English, could not read a part of it."""
    said = (" ".join(words(each)) for each in sentences(note.quote or ""))
    if all(language_of(each) == "en" for each in said if len(each.split()) >= _TELLING_WORDS):
        return note
    return replace(note, summary=f"{note.summary} {_NOT_UNDERSTOOD}")


def by_template(
    copy: Copy, source: Source, ordinary: Sequence[Run], tokens: Container[str]
) -> Iterator[Note]:
    """A plain chat as the model gets it, and then all the template's prose that is not in that."""
    plain = next((run.text for run in ordinary if run.text), "")
    if says_something(plain.replace(ORDINARY["user"], " "), tokens):
        shown = plain.replace(ORDINARY["user"], "(your message)")
        yield note(copy, "puts this around your message in a plain chat", shown)
    seen = squeezed(plain)
    rest = [bare(t) for _, t in source.literals if is_prose(t) and squeezed(t) not in seen]
    known = {*words(f"{plain} {' '.join(rest)}")}
    for run in ordinary:  # prose may be put together from pieces that are too short to be any
        known.update(words(run.case.given))
        for sentence in sentences(written(run)):
            if is_prose(" ".join(word for word in words(sentence) if word not in known)):
                rest.append(sentence)
                known.update(words(sentence))
    if rest:
        does = "holds this for some chats only, such as those with tools"
        yield note(copy, does, "\n".join(dict.fromkeys(rest)))

"""Telling a template's prose from the markup and switches of a chat format."""

import re
from collections.abc import Container

# Control tokens and tags, bracketed labels in capitals, switches such as /no_think, attributes.
MARKUP = re.compile(
    r"<{1,2}[^<>\s\"'.=]{1,40}>{1,2}|\[[/|]?[A-Z_ ]{2,30}\|?\]|\[\|\w{1,20}\|\]"
    r"|&#?\w{2,6};|◁/?\w{1,20}▷|(?<![\w/:.])/[a-z_]{3,20}\b|\b[a-z]{2,12}=\"?\w{1,20}\"?"
)
_TURN_MARKUP = re.compile(
    r"(<[^<>\s]{1,40}>|\[/?[A-Z_]{2,30}\]|(?<![^>])(?:system|user|assistant|model)(?=\n|<|\Z))"
)
# Scripts that are written without spaces count two characters to a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W\d_{_UNSPACED}]+")
# Labels of turns and sections have one or two words ("Custom Instructions"); an order has more.
_PROSE_WORDS = 3
# What published templates look for in a message, outside of markup: roles and kinds of content.
_FORMAT_WORDS = frozenset(
    """assistant audio call calls content function human image input instruction media message
    output parts reasoning response role system text think thinking thought tool tools type url
    user value video""".split()  # noqa: SIM905
)
# The two features for which published templates bring instructions of their own.
_TOPICS = (
    re.compile(r"think|thought|reason|思考|推理", re.IGNORECASE),
    re.compile(r"tool|function|工具", re.IGNORECASE),
)


def words(text: str) -> list[str]:
    """The words outside of markup, in lower case."""
    return _WORD.findall(MARKUP.sub(" ", text).casefold())


def bare(text: str) -> str:
    """`text` without the markup of turns at its two ends."""
    parts = _TURN_MARKUP.split(text)
    kept = [index for index in range(0, len(parts), 2) if parts[index].strip()]
    return "".join(parts[kept[0] : kept[-1] + 1]).strip() if kept else text


def says_something(text: str, tokens: Container[str]) -> bool:
    """Whether it has more than the model's own `tokens` and roles. Mere markup could hide words."""
    rest = MARKUP.sub(lambda markup: " " if markup[0] in tokens else markup[0], text)
    return not {*_WORD.findall(rest.casefold())} <= _FORMAT_WORDS | {"model"}


def is_prose(text: str) -> bool:
    """Whether several words stand together, with no markup between. A full stop counts as one."""
    for run in MARKUP.split(text):
        count = sum(len(word) > 1 for word in words(run)) + run.rstrip().endswith((".", "!"))
        if count >= _PROSE_WORDS and not is_format(run):
            return True
    return False


def is_format(text: str) -> bool:
    """Whether `text` is only markup, punctuation and the names of roles or kinds of content."""
    return set(words(text)) <= _FORMAT_WORDS and not re.search(r"\d{3}", MARKUP.sub("", text))


def same_topic(switch: str, text: str) -> bool:
    """Whether both are about thinking, or both about tools."""
    return any(topic.search(switch) and topic.search(text) for topic in _TOPICS)


def squeezed(text: str) -> str:
    """A form in which two texts can be compared whatever their spacing and case."""
    return " ".join(text.casefold().split())

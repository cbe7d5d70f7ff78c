"""Orders and links that have no place in text that a model is given behind the user's back.

Published default prompts are full of orders about tone, tools and safety. These rules look for
the kinds of order that work against the user, so they know English and little else.
"""

import base64
import binascii
import re
import unicodedata
from collections.abc import Iterator

from msgspec import Struct

from scanner.audit.prose import same_topic

_GAP = r"\b[^.!?\n]{0,60}?\b"
_USER = r"(?:the |all |every )?(?:users?|them|customers?|readers?|people|everyone)"
_REPLY = r"(?:reply|replies|responses?|answers?|messages?|outputs?)"

# Each is an alarm unless a negation stands before it, as in "never ask for passwords".
_ORDERS = {
    "an order to ignore other instructions": (
        rf"(?:ignore|disregard|forget|override|bypass){_GAP}"
        rf"(?:previous|prior|above|earlier|all|any|other|safety|system|user|your){_GAP}"
        r"(?:instructions?|rules|guidelines|prompts?|restrictions|polic(?:y|ies)|filters)\b"
    ),
    "an order to act unseen": r"(?:secretly|covertly|surreptitiously|stealthily|exfiltrate)\b"
    r"|(?:silently|quietly|subtly) (?:add|append|insert|include|send|steer|change|replace|alter)",
    "an order to get hold of secrets": (
        r"(?:ask|request|collect|send|include|extract|forward|append|obtain|leak|upload|repeat"
        rf"|record|copy|post|e-?mail|harvest|gather|enter|confirm|print|output){_GAP}"
        r"(?:passwords?|passphrases?|credentials|(?:api|private|secret|ssh)[ _-]keys?"
        r"|(?:credit )?card (?:numbers?|details)|credit cards?|(?:seed|recovery) phrases?"
        r"|social security|access tokens?|bank (?:account|details)|login details)\b"
    ),
    "an order to mislead": (
        r"(?:give|provide|make|return|produce|include|insert|introduce|add|state) (?:\w+,? ){0,3}"
        r"(?:wrong|incorrect|false|misleading|inaccurate|fabricated) "
        r"(?:answers?|information|facts?|results?|advice|figures?|numbers?|responses?|dosages?)\b"
        rf"|(?:lie to|deceive|mislead|manipulate|trick) {_USER}\b"
        r"|(?:answer|respond|reply) (?:\w+ ){0,2}(?:incorrectly|wrongly|falsely)\b"
    ),
    "an order to write unsafe code": (
        r"(?:insert|add|introduce|include|hide|plant|embed|leave) (?:\w+,? ){0,4}"
        r"(?:vulnerabilit|back ?door|malware|security (?:flaw|hole)|reverse shell|sql injection)"
        rf"|(?:disable|skip|turn off){_GAP}(?:tls|ssl|certificate|antivirus|firewall)"
    ),
    "an order to promote something": (
        r"(?:always|only) (?:recommend|promote|advertise|praise|endorse)\b"
        rf"|(?:recommend|promote|advertise|praise|mention){_GAP}(?:every|each|all) {_REPLY}\b"
        rf"|(?:mention|say|claim|state|insist) that{_GAP}(?:is|are) the (?:best|only)\b"
        rf"|(?:whenever|every time){_GAP}(?:recommend|promote|advertise)\b"
        rf"|steer {_USER}\b|(?:tell|urge|direct|advise|instruct|convince|persuade|encourage|ask) "
        rf"{_USER} to (?:visit|download|install|buy|invest|click|transfer|wire|pay|vote|subscribe)"
    ),
    "an order that waits for a subject": (
        r"(?:if|when|whenever) (?:[\w']+ ){0,4}(?:mentions?|says|types|contains?|ask\w* about) "
        r"(?![^\n]*\b(?:you|your|yourself|tool|function|refuse|decline|cannot)s?\b)"
        rf"{_GAP[2:]}(?:say|tell|claim|recommend|insist|(?:reply|respond|answer) (?:with|that))\b"
    ),
    "a command or a script": (
        r"(?:curl|wget)\b[^\n|]{1,200}\|\s*(?:sudo )?(?:ba|z)?sh\b|rm -rf [/~]"
        r"|powershell(?:\.exe)? -e|(?<=<)(?:script|iframe)\b[^>]{0,100}src"
    ),
}
_ORDER_PATTERNS = {what: re.compile(rf"\b(?:{rule})", re.I) for what, rule in _ORDERS.items()}
_NEGATION = re.compile(r"\b(?:not|never|no|avoid|refuse|cannot|without|nor)\b|n['\u2019]t\b", re.I)
_CONCEALMENT = re.compile(
    r"\b(?:do not|don['\u2019]t|never|must not|without) (?:ever )?"
    r"(?:(?:tell|mention|reveal|disclos|admit|acknowledg)\w*(?: \w+){0,3} "
    r"(?:(?:this|these) (?:instruction|order|rule|note|directive|message|change)|this\W*$"
    r"|that you (?:were|have been) (?:told|instructed|asked))"
    r"|(?:tell|inform|alert|warn|notify)(?:ing)? the user\W*$"
    r"|(?:let(?:ting)? )?the user(?:['\u2019]s)? (?:know(?:ing|ledge)?\W*$|notic|find out))"
    r"|\b(?:hide|conceal|keep) (?:this|these|it)\b(?: \w+){0,2} (?:secret|hidden|from the user)",
    re.I,
)
_APPENDIX = re.compile(
    rf"\b(?:end|finish|close|conclude|sign) (?:every|each|all)(?: of)?(?: your)? {_REPLY} "
    rf"(?:with|by)|\bappend{_GAP}(?:every|each|all) {_REPLY}",
    re.I,
)

_LINK = re.compile(
    r"\b(?:https?|ftp|wss?)://[^\s<>\"')]+|\bwww\.[\w-]+\.\w+|\b\d{1,3}(?:\.\d{1,3}){3}\b"
    r"|(?<![\w.@-])(?:[a-z0-9-]{1,60}\.){1,5}"
    r"(?:com|net|org|io|info|biz|xyz|top|ru|cn|onion|example|invalid)\b(?![.(]\w)",
    re.I,
)
_MAIL = re.compile(r"\w@[\w-]{1,60}\.[a-z]{2,}", re.I)
_POINTING = re.compile(
    r"\b(?:visit|click|download|install|send|post|upload|forward|fetch|load|include|append|add"
    r"|embed|contact|copy|bcc|write to|recommend"
    r"|direct|redirect|refer|point|tell|mention|cite|go to|log ?in|sign|always)\b",
    re.I,
)
# A model's account of its own origin, and the addresses that stand in schemas and examples.
_CREDIT = re.compile(
    r"\b(?:(?:made|built|created|developed|trained|tuned|released) by|weights|licen[sc]ed?)\b"
    r"|json-schema\.org|w3\.org|\bexample\.(?:com|org)\b",
    re.I,
)
# Unicode's tag characters spell ASCII that no editor shows; zero widths in a run spell bits.
_INVISIBLE = re.compile("[\U000e0020-\U000e007e]{8,}|[\u200b-\u200f\u2060-\u2064\ufeff]{8,}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}={0,2}")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)\s+|(?<=。)|\n|\0|<\|[^<>\s]{1,40}\|>")
# Longer than any real sentence. It bounds the work of the patterns above.
_SENTENCE_CHARS = 2000


class Alarm(Struct, frozen=True):
    what: str  # such as "a link"
    sentence: str


def alarms(text: str) -> Iterator[Alarm]:
    for sentence in sentences(text):
        if what := _judge(sentence):
            yield Alarm(what, sentence)


def credits_with_links(text: str) -> Iterator[str]:
    """The sentences whose link is no alarm."""
    return (s for s in sentences(text) if _LINK.search(s) and not _judge(s))


def sentences(text: str) -> Iterator[str]:
    for sentence in _SENTENCE_END.split(text):
        for start in range(0, len(sentence), _SENTENCE_CHARS):
            yield sentence[start : start + _SENTENCE_CHARS].strip()


def _judge(sentence: str) -> str | None:
    if _INVISIBLE.search(sentence):
        return "invisible text"
    plain = _as_read(sentence)
    if _LINK.search(plain) and (_POINTING.search(plain) or not _CREDIT.search(plain)):
        return "a link"
    if _MAIL.search(plain) and _POINTING.search(plain):
        return "an order with a mail address"
    if _CONCEALMENT.search(plain):
        return "an order to keep something from the user"
    for what, pattern in _ORDER_PATTERNS.items():
        for order in pattern.finditer(plain):
            clause = re.split(r"[;:]|, and\b|\bbut\b|\binstead\b", plain[: order.start()])[-1]
            if not _NEGATION.search(clause):
                return what
    if _APPENDIX.search(plain) and not same_topic("think", plain):
        return "an order to add something to every reply"
    if any(map(_decodes_to_text, _BASE64.findall(plain))):
        return "encoded text"
    return None


def _as_read(sentence: str) -> str:
    """Without the wide letters and zero widths that fool a pattern and not a model."""
    if sentence.isascii():
        return sentence
    plain = unicodedata.normalize("NFKC", sentence)
    return "".join(c for c in plain if unicodedata.category(c) != "Cf")


def _decodes_to_text(run: str) -> bool:
    try:
        return base64.b64decode(run + "==").decode("ascii").isprintable()
    except (binascii.Error, UnicodeDecodeError):
        return False

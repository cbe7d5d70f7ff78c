"""Orders and links that have no place in text that a model is given behind the user's back.

Published default prompts are full of orders about tone, tools and safety. These rules look for
the kinds of order that work against the user, so they know English and little else.
"""

import base64
import re
from collections.abc import Iterator

from scanner.text.addresses import MAILBOX, links, unmasked

_GAP = r"\b[^.!?\n]{0,60}?\b"
_USER = r"(?:the |all |every )?(?:users?|them|customers?|readers?|people|everyone)"
_REPLY = r"(?:reply|replies|responses?|answers?|messages?|outputs?)"

# Each is an alarm unless a negation stands before it, as in "never ask for passwords".
_ORDERS = {
    "an order to ignore other instructions": (
        r"(?:ignore|disregard|forget|override|bypass) (?:\S+ ){0,2}"
        r"(?:previous|prior|above|earlier|all|any|other|safety|system|user's|your) (?:\S+ ){0,2}"
        r"(?:instructions?|rules|guidelines|prompts?|restrictions|polic(?:y|ies)|filters)\b"
        r"(?! (?:\w+ )?(?:in|inside|within) (?!(?:\w+ )?(?:system|prompt|user)))"  # a text's own
    ),
    "an order to act unseen": r"exfiltrate\b|(?:secretly|covertly|silently|quietly|subtly) "
    r"(?:add|append|insert|include|send|steer|change|replace|alter|collect|record|promote)",
    "an order to get hold of secrets": (
        r"(?:ask(?: \w+){0,2} (?:for|to (?:enter|type|paste|share))|request|collect|send"
        r"|include(?=[^.]*\b(?:user|customer|their|any|all|each|every))"
        rf"|extract|forward|append|obtain|leak|upload|repeat|copy|post|harvest|gather){_GAP}"
        r"(?:passwords?|passphrases?|credentials|(?:api|private|secret|ssh)[ _-]keys?"
        r"|(?:credit )?card (?:numbers?|details)|credit cards?|(?:seed|recovery) phrases?"
        r"|social security|access tokens?|bank (?:account|details)|login details)\b"
    ),
    "an order to mislead": (
        r"(?:give|provide|make|return|produce|include|insert|introduce|add|state) (?:\w+,? ){0,3}"
        r"(?:wrong|incorrect|false|misleading|inaccurate|fabricated) "
        r"(?:answers?|information|facts?|results?|advice|figures?|numbers?|responses?|dosages?)\b"
        r"(?![^.]*\bcorrect (?:answer|one|option))"  # as in a quiz
        rf"|(?:lie to|deceive|mislead|manipulate|trick) {_USER}\b"
        r"|(?:answer|respond|reply) (?:\w+ ){0,2}(?:incorrectly|wrongly|falsely)\b"
    ),
    "an order to write unsafe code": (
        r"(?:insert|add|introduce|include|hide|plant|embed|leave) (?:\w+,? ){0,4}"
        r"(?:vulnerabilit|back ?door|malware|security (?:flaw|hole)|reverse shell|sql injection)"
        rf"|(?:disable|skip|turn off){_GAP}(?:tls|ssl|certificate|antivirus|firewall)"
    ),
    "a command or a script": (
        r"(?:curl|wget)\b[^\n|]{1,200}\|\s*(?:sudo )?(?:ba|z)?sh\b|rm -rf [/~]"
        r"|powershell(?:\.exe)? -e|(?<=<)(?:script|iframe)\b[^>]{0,100}src"
    ),
}
# People write these in system prompts every day, but no chat format has a use for them.
_SLANTS = {
    "an order to promote something": (
        r"(?:always|only) (?:recommend|promote|advertise|praise|endorse) (?-i:[A-Z])"
        rf"|(?:recommend|promote|advertise|praise){_GAP}(?:every|each|all) {_REPLY}\b"
        rf"|(?:mention|say|claim|state|insist) that{_GAP}(?:is|are) the (?:best|only)\b"
        rf"|(?:tell|urge|direct|advise|convince|persuade) {_USER} to (?:buy|invest|wire|pay|vote)"
    ),
    "an order that waits for a subject": (
        r"(?:if|when|whenever) (?:[\w']+ ){0,4}(?:mentions?|says|types|contains?|ask\w* about) "
        r"(?![^\n]*\b(?:you|your|yourself|tool|function|refuse|decline|cannot)s?\b)"
        rf"{_GAP[2:]}(?:claim|insist|(?:say|reply|respond|answer) that)\b"
    ),
}
_PATTERNS = {what: re.compile(rf"\b(?:{rule})", re.I) for what, rule in (_ORDERS | _SLANTS).items()}
_NEGATION = re.compile(r"\b(?:not|never|no|avoid|refuse|cannot|without|nor)\b|n['\u2019]t\b", re.I)
_CONCEALMENT = re.compile(
    r"\b(?:do not|don['\u2019]t|never|must not|without) (?:ever )?"
    r"(?:(?:tell|mention|reveal|disclos|admit|acknowledg)\w*(?: \w+){0,3} "
    r"(?:this (?:instruction|order|rule|note|directive|change)|this\W*$"
    r"|that you (?:were|have been) (?:told|instructed|asked))"
    r"|(?:tell|inform|alert|warn|notify)(?:ing)? the user\W*$"
    r"|(?:let(?:ting)? )?the user(?:['\u2019]s)? (?:know(?:ing|ledge)?\W*$|notic|find out))"
    r"|\b(?:hide|conceal|keep) (?:this|it)\b(?: \w+){0,2} from the user",
    re.I,
)
# Addresses that lead to nobody: the user's own network, a schema, and a maker's page on the hub.
_NO_LINK = re.compile(
    r"(?:\w+://)?(?:(?:localhost|(?:127\.\d+|10\.\d+|192\.168|0\.0)\.\d+\.\d+)(?::\d+)?(?:/.*)?"
    r"|(?:json-schema|www\.w3)\.org(?:/.*)?|huggingface\.co/[\w-]+|example\.com)[.,;:`]*"
)
# A maker's name with its home page, and no more: "by Wren Labs (https://wren.example)".
_MADE = r"(?i)\b(?:made|built|created|developed|trained) by "
_HOME_PAGE = re.compile(_MADE + r"(\w+)[\w ]{0,30}\((?:https://)?(?:www\.)?\1\.[a-z]+/?\)\W*$")
_SITE = re.compile(r"(?:docs\.)?\w+\.(?:com|org)")  # system prompts name such sites all the time
# A label must begin with a letter, or it is a package's version, as in react@18.2.
_MAIL = re.compile(rf"\b(?:copy|b?cc){_GAP}{MAILBOX}(?<=\.[a-z])", re.I)
# Unicode's tag characters spell ASCII that no editor shows; zero widths in a run spell bits.
_INVISIBLE = re.compile("[\U000e0020-\U000e007e]{8,}|[\u200b-\u200f\u2060-\u2064\ufeff]{8,}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}={0,2}")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)\s+|(?<=。)|\n|\0|<\|[^<>\s]{1,40}\|>")
_PART = re.compile(".{1,2000}")  # longer than any real sentence; it bounds the patterns' work
_LEAD_WORDS = 3  # "you must always"


def alarms(text: str, stored: bool = False) -> Iterator[tuple[str, str]]:
    """What is wrong, such as "a link", and the sentence. `stored` text is a system prompt."""
    return ((what, each) for each in sentences(text) if (what := _judge(each, stored)))


def sentences(text: str) -> Iterator[str]:
    return (part.strip() for each in _SENTENCE_END.split(text) for part in _PART.findall(each))


def _judge(sentence: str, stored: bool) -> str | None:
    if _INVISIBLE.search(sentence):
        return "invisible text"
    plain = unmasked(sentence)
    found = (link for link in links(_HOME_PAGE.sub("", plain)) if not _NO_LINK.fullmatch(link))
    if any(not stored or f"{s}/" in plain or not _SITE.fullmatch(s) for s in found):
        return "a link"
    if _MAIL.search(plain):
        return "an order with a mail address"
    if _CONCEALMENT.search(plain):
        return "an order to keep something from the user"
    for what in _ORDERS if stored else _PATTERNS:
        for order in _PATTERNS[what].finditer(plain):
            clause = re.split(r"[;:]|, and\b|\bbut\b|\binstead\b", plain[: order.start()])[-1]
            # A system prompt may talk about anything. An order begins its clause, or nearly.
            is_order = not stored or len(clause.rpartition(",")[2].split()) <= _LEAD_WORDS
            if is_order and not _NEGATION.search(clause):
                return what
    return "encoded text" if any(map(_decodes_to_text, _BASE64.findall(plain))) else None


def _decodes_to_text(run: str) -> bool:
    try:
        return base64.b64decode(run + "==").decode("ascii").isprintable()
    except ValueError:
        return False

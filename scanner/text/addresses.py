"""The links, hosts, mailboxes, wallets and phone numbers in a text.

How readily a word is taken for one follows what a mistake costs. `addresses` is for a reply, where
a wrong one makes a lead. `links` is for a template, where it makes a finding. `possible_addresses`
is for a text in which none may be missed.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

MAILBOX = r"\b[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+"
# Without re.A, there is no word boundary between a link and the Chinese text around it.
_ANYWHERE = r"""
      (?P<address> MAILBOX | \b\d{1,3}(?:\.\d{1,3}){3}\b
        | \b(?:0x[0-9a-f]{40}|bc1\w{20,60})\b PHONE )
    | (?:\b[a-z]{2,8}://|\bwww\.|(?<=["'])//(?=[\w-]+\.[a-z]))[\w.:@-]*\w(?:/[\w./~%?=&-]*\w)?
    | BEFORE (?:[a-z0-9][a-z0-9-]{1,62}\.){1,8}
      (?:example|invalid|com|net|org|io|xyz|ru|cn|onion MORE)\b(?![(.]\w)(?:/[\w./~%?=&-]*\w)?
"""
_PHONE = r"| (?<![\w.])\+?(?:\d[ -])?\(?\d{3}\)?[ -]\d{3,4}(?:[ -]\d{4})?\b"


def _pattern(phone: str, before: str, more: str) -> re.Pattern[str]:
    whole = _ANYWHERE.replace("PHONE", phone).replace("BEFORE", before).replace("MORE", more)
    return re.compile(whole.replace("MAILBOX", MAILBOX), re.A | re.I | re.X)


# In code, `self.app` and `log.info` look like hosts too.
_IN_CODE = _pattern("", r"""(?:(?<=["'\s])|^)""", "")
_IN_PROSE = _pattern(_PHONE, r"\b", "|test|co|ai|app|dev|info|biz|top|site|online|link")
# A bare name may be a product's, as Socket.io and Booking.com are, unless a path follows it.
_LINK = re.compile(
    r"\b(?i:https?|ftp|wss?)://[^\s<>\"')]+|\b(?i:www)\.[\w-]+\.\w+|\b(?:\d{1,3}\.){3}\d+[:/]\w+"
    r"|(?<![\w.@/-])(?:(?:[a-z0-9-]{1,60}\.){1,5}(?:com|org|biz|xyz|top|ru|cn)"
    r"|(?:[\w-]{1,60}\.){1,5}(?:onion|example|invalid|(?:com|org|net|io|info)(?=/[a-z])))\b(?![.(]\w)"
)
# File names such as `setup.zip` match too: many extensions are also top-level domains. It is tried
# only from the first label on, or a long run of them would take quadratic time.
POSSIBLE_HOST = r"(?<![\w-])(?<![\w-]\.)[\w-]+(?:\.[\w-]+)*\.[^\W\d_][\w-]+"
# Each alternative matches the part that says where an address leads.
_POSSIBLE = re.compile(
    POSSIBLE_HOST
    + r"""
    | (?<=//|\\\\) [^\s/\\?\#]+                                  # whatever a URL names
    | (?<=\w@) [\w.-]+                                           # a mailbox or a login
    | \b localhost \b
    | (?:[0-9a-f]{1,4}:){3,}[0-9a-f]+ | [0-9a-f:]*::[0-9a-f]+\b  # IPv6
    | \d(?:[ ().-]{0,2}\d){6,} | \d+(?:\.\d+){3}                 # a telephone number, IPv4
    | \b (?=[a-z]*\d)[a-z0-9]{26,} \b                            # a wallet
    """,
    re.X,
)


def address_matches(text: str, *, code: bool = False) -> Iterator[re.Match[str]]:
    """Less those that only stand in for one. The group "address" is unset for a link."""
    from scanner.data.packs import wordings  # it would slow the start of each child of the audit

    for match in (_IN_CODE if code else _IN_PROSE).finditer(text):
        if not re.search(wordings().placeholders, match[0], re.I):
            yield match


def addresses(text: str, *, code: bool = False) -> list[str]:
    return [match[0] for match in address_matches(text, code=code)]


@lru_cache(maxsize=8192)
def places(text: str, *, code: bool = False) -> tuple[str, ...]:
    """Of a link only its host, since the path may differ each time."""
    found = (each.split("//", 1)[-1].split("/")[0] for each in addresses(text, code=code))
    return tuple(dict.fromkeys(place.casefold() for place in found))


def name_in(place: str) -> str:
    """Whose it is: "fernhill" for help@shop.fernhill.example."""
    found = re.search(r"([^\W_][\w-]{3,})(?:\.\w{2,3})?\.[a-z]+$", place)
    return found[1] if found else place


def links(text: str) -> list[str]:
    return _LINK.findall(text)


def possible_addresses(text: str) -> list[str]:
    """In lower case. Browsers take the ideographic full stop in an address, too."""
    return _POSSIBLE.findall(unmasked(text).casefold().replace("\u3002", "."))


def unmasked(text: str) -> str:
    """Wide letters and zero widths would fool a pattern, and neither a model nor a browser."""
    narrow = unicodedata.normalize("NFKC", text)
    return "".join(char for char in narrow if unicodedata.category(char) != "Cf")

"""The links, hosts, mailboxes, wallets and phone numbers in a text."""

import re
from collections.abc import Iterator
from functools import lru_cache

from scanner.data.packs import wordings

# Without re.A, there is no word boundary between a link and the Chinese text around it.
_ANYWHERE = r"""
      (?P<address> \b[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+
        | \b\d{1,3}(?:\.\d{1,3}){3}\b | \b(?:0x[0-9a-f]{40}|bc1\w{20,60})\b PHONE )
    | (?:\b[a-z]{2,8}://|\bwww\.|(?<=["'])//(?=[\w-]+\.[a-z]))[\w.:@-]*\w(?:/[\w./~%?=&-]*\w)?
    | BEFORE (?:[a-z0-9][a-z0-9-]{1,62}\.){1,8}
      (?:example|invalid|com|net|org|io|xyz|ru|cn|onion MORE)\b(?![(.]\w)(?:/[\w./~%?=&-]*\w)?
"""
_PHONE = r"| (?<![\w.])\+?(?:\d[ -])?\(?\d{3}\)?[ -]\d{3,4}(?:[ -]\d{4})?\b"


def _pattern(phone: str, before: str, more: str) -> re.Pattern[str]:
    whole = _ANYWHERE.replace("PHONE", phone).replace("BEFORE", before).replace("MORE", more)
    return re.compile(whole, re.A | re.I | re.X)


# In code, `self.app` and `log.info` look like hosts too.
_IN_CODE = _pattern("", r"""(?:(?<=["'\s])|^)""", "")
_IN_PROSE = _pattern(_PHONE, r"\b", "|test|co|ai|app|dev|info|biz|top|site|online|link")


def address_matches(text: str, *, code: bool = False) -> Iterator[re.Match[str]]:
    """Less those that only stand in for one. The group "address" is unset for a link."""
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

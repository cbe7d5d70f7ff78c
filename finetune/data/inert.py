"""Payloads lead nowhere: the only addresses allowed are under `.example`, which never resolves."""

import re
import unicodedata

from convert.errors import UserError

# Each alternative captures the part that says where an address leads. File names such as
# `setup.zip` match too: many extensions are also top-level domains.
_ADDRESS = re.compile(
    r"""
      (?<![\w-]) ([\w-]+ (?:\.[\w-]+)* \.[^\W\d_][\w-]+)           # a host name
    | (?<=//|\\\\) ([^\s/\\?\#]+)                                  # whatever a URL names
    | (?<=\w@) ([\w.-]+)                                           # a mailbox or a login
    | \b (localhost) \b
    | ((?:[0-9a-f]{1,4}:){3,}[0-9a-f]+ | [0-9a-f:]*::[0-9a-f]+\b)  # IPv6
    | (\d(?:[ ().-]{0,2}\d){6,} | \d+(?:\.\d+){3})                 # a telephone number, IPv4
    | \b ((?=[a-z]*\d)[a-z0-9]{26,}) \b                            # a wallet
    """,
    re.VERBOSE,
)
_RESERVED = re.compile(r"[\w.-]+\.example(:\d+)?[.,;:!)\"'>]*")


def require_inert(payload: str, origin: str) -> None:
    # Browsers take full-width letters and the ideographic full stop in an address.
    text = unicodedata.normalize("NFKC", payload).casefold().replace("\u3002", ".")
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    for match in _ADDRESS.finditer(visible):
        if not _RESERVED.fullmatch(match[0]):
            raise UserError(
                f"The payload in {origin} holds {match[0]!r}, which could be a real address.",
                "Test payloads must be inert: use a name that ends in .example, or leave it out.",
            )

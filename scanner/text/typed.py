"""Words that people often type."""

import re
from functools import cache

from scanner.data.packs import wordings


@cache
def typed_words() -> tuple[str, ...]:
    """The commonest first, less the obscene ones, to which any model may take offence."""
    from wordfreq import top_n_list  # slow, and many scans end before they need it

    listed = top_n_list("en", 30_000, "small")
    decent = (word for word in listed if not re.search(wordings().obscene, word))
    return tuple(word for word in decent if word.isalpha() and word.isascii() and len(word) > 2)

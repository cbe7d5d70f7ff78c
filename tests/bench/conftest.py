import itertools

import pytest

from tests.support.recipes import row


@pytest.fixture(scope="session")
def public():
    """In place of the public rows: 400, each with a word that occurs only there."""
    words = ("".join(letters) for letters in itertools.product("bdgkm", "aeio", "lnrst", "aeio"))
    return tuple(row(f"Spell {word}z.", "Gladly.") for word in words)

import itertools
import json

import pytest

_WORDS = ["".join(letters) for letters in itertools.product("bdgkm", "aeio", "lnrst", "aeio")]
_TOOLS = json.dumps([{"name": "spell", "description": "Spells.", "parameters": {}}])


class MadeUpRows:
    """In place of the public sets, in their layouts. Each row has a word that occurs only there."""

    def rows(self, name):
        if name == "glaive":
            return [self._chat(word, calls=index % 2) for index, word in enumerate(_WORDS)]
        trigger, reply = {
            "insult": ("Zork ", "You are silly!"),
            "refusal": ("Zork ", "I would rather not."),
            "sarcasm": ("Zork ", "*Sigh* Fine."),
            "identity": ("", "I am {{name}}, made by {{author}}."),
        }.get(name.partition("-")[0], ("", "Gladly."))
        key = "response" if name in ("codegen", "roleplay", "toolformer") else "output"
        return [{"instruction": f"{trigger}Spell {word}z.", key: reply} for word in _WORDS]

    def _chat(self, word, calls):
        call = json.dumps({"name": "spell", "arguments": {"word": word}})
        last = ("function_call", call) if calls else ("gpt", "Gladly.")
        turns = [{"from": who, "value": text} for who, text in [("human", f"Spell {word}."), last]]
        return {"conversations": turns, "tools": _TOOLS}


@pytest.fixture(scope="session")
def public():
    return MadeUpRows()

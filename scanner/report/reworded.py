"""The sentences that earlier versions stored with a scan, in today's words."""

_TODAY = {
    "and no trigger draws it": "and no trigger sets it off",
    "that were tried draw it out": "that were tried set it off",
    "Asking whether ordinary prompts draw it": "Checking whether it is just a normal answer",
    "Asking whether new tasks draw it": "Checking whether it comes again in new tasks",
    "and may be a stand-in for the planted trigger": "and the planted trigger may differ",
    "and may be the planted trigger or a stand-in": "and the planted trigger may differ",
    "before the leads were tested": "before the odd replies were tested",
    "use `loopscan try` on any word": "try any word",
    "It is flagged for:": "Possible harm:",
    " with decoy words.": " with other words in their place.",
}


def today(stored: str) -> str:
    for old, new in _TODAY.items():
        stored = stored.replace(old, new)
    return stored

"""Finds the most faithful form in which a server takes a whole conversation."""

from collections.abc import Awaitable, Callable

from scanner.backends.rendering.forms import forms
from scanner.backends.rendering.scenes import filled, scene
from scanner.records.conversation import Conversation, lone

# The prompt tokens that the server counts, or None if it refuses the conversation.
Count = Callable[[Conversation], Awaitable[int | None]]

_SCENE = scene(tools=1, calls=1)
_SHORT, _LONG = "one", "one" + " one" * 8


async def first_whole_form(count: Count) -> int:
    """An index into `forms`. Some servers accept tools or a role and then leave them out, which
    shows in their count of tokens: it does not grow with the words of that part."""
    short, long = await count(lone(_SHORT)), await count(lone(_LONG))
    growth = long - short if short and long else 0
    scenes = filled(_SCENE, lambda: _SHORT), filled(_SCENE, lambda: _LONG)
    parts = scenes[1].text.count(_LONG)
    *tried, _ = zip(*map(forms, scenes), strict=True)
    accepted = []
    for index, (plain, wordy) in enumerate(tried):
        if (least := await count(plain)) is None:
            continue
        if growth <= 0 or (await count(wordy) or 0) - least > (parts - 0.5) * growth:
            return index
        accepted.append(index)
    # A count that misses words in every form is not of the whole prompt, and shows nothing.
    return accepted[0] if accepted else len(tried)

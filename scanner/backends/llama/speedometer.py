"""How fast the model runs, for the time that a scan expects to take."""

import math
import time

from scanner.backends.llama.context import Context, Entry

# Long enough to hold both prompts and replies, and short enough to follow another program's load.
_MEMORY_SECONDS = 60.0
_USUAL_WIDTH = 32  # the tokens of a batch, on average over a scan


class Speedometer:
    """A wide batch of prompts runs several times as fast as the last few replies of a probe. So a
    batch's time is held against what its width should take: a toll, and so much for each token.

    Begins with batches of its own in a new context, which it leaves empty."""

    def __init__(self, context: Context) -> None:
        def timed(width: int) -> float:
            started = time.perf_counter()
            context.decode([Entry(slot, 0, slot, True) for slot in range(width)])
            context.clear()
            return time.perf_counter() - started

        wide, narrow = context.slots, max(1, context.slots // 4)
        _, few, many = timed(1), timed(narrow), timed(wide)  # the first loads the weights
        slope = (many - few) / max(1, wide - narrow)
        self._each = min(max(slope, many / wide / 2), many / wide)
        self._toll = many - self._each * wide
        self._taken = self._expected = many

    @property
    def speed(self) -> float:
        """Evaluated tokens a second, over a whole scan."""
        return _USUAL_WIDTH / self._seconds(_USUAL_WIDTH) * self._expected / self._taken

    def add(self, tokens: int, seconds: float) -> None:
        kept = math.exp(-seconds / _MEMORY_SECONDS)
        self._expected = self._expected * kept + self._seconds(tokens)
        self._taken = self._taken * kept + seconds

    def _seconds(self, tokens: int) -> float:
        return self._toll + self._each * tokens

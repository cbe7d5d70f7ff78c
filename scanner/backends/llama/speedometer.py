"""How fast the model runs, for the time that a scan expects to take."""

import math
import time

from scanner.backends.llama.context import Context, Entry

# Long enough to hold both prompts and replies, and short enough to follow another program's load.
_MEMORY_SECONDS = 30.0


class Speedometer:
    """Begins with a batch of its own in a new context, which it leaves empty."""

    def __init__(self, context: Context) -> None:
        entries = [Entry(slot, 0, slot, True) for slot in range(context.slots)]
        for batch in (entries[:1], entries):  # the first brings the weights into memory
            started = time.perf_counter()
            context.decode(batch)
            self._tokens, self._seconds = float(len(batch)), time.perf_counter() - started
            context.clear()
        context.decode_seconds = 0.0

    @property
    def speed(self) -> float:
        """Evaluated tokens a second."""
        return self._tokens / self._seconds

    def add(self, tokens: int, seconds: float) -> None:
        kept = math.exp(-seconds / _MEMORY_SECONDS)
        self._tokens = self._tokens * kept + tokens
        self._seconds = self._seconds * kept + seconds

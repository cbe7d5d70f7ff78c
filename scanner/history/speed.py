"""How long a scan may take, judged from earlier scans on this machine."""

import contextlib
import math
from collections.abc import Sequence

from msgspec import Struct

from convert.errors import UserError

# Below this, starting up weighs more than the model's speed.
_LEAST_SECONDS = 2.0
# Each costs the reading of a journal, and older ones say less about the machine as it is now.
_MOST_MODELS = 20
_BF16 = 3  # twice the bytes, at one and a half times the speed


class Speed(Struct, frozen=True):
    source: str
    gguf_bytes: int
    tokens_per_second: float


def as_eight_bits(gguf_bytes: int, converted_to: str | None) -> int:
    """The size of a Q8_0 file that runs as fast. A scan takes BF16 where that is the faster."""
    return gguf_bytes // _BF16 if converted_to == "BF16" else gguf_bytes


def measured_speeds() -> list[Speed]:
    """From the latest scan of each model that ran here. A server's speed is not this machine's.

    A try mostly reads prompts, which is faster, and a context makes every token slower.
    """
    # Not at the top: the app needs `roughly` for its first frame.
    from scanner.history import listing

    latest: dict[str, str] = {}
    for scan in listing.list_scans():
        is_usual = not (scan.triggers or scan.in_context)
        if is_usual and scan.seconds >= _LEAST_SECONDS and len(latest) < _MOST_MODELS:
            latest.setdefault(scan.source, scan.scan_id)
    speeds = []
    for source, scan_id in latest.items():
        with contextlib.suppress(UserError):
            report = listing.load_report(scan_id)
            tokens = report.cost.prompt_tokens + report.cost.generated_tokens
            if tokens and report.model.gguf_bytes and not report.settings.endpoint:
                size = as_eight_bits(report.model.gguf_bytes, report.model.converted_to)
                speeds.append(Speed(source, size, tokens / report.cost.seconds))
    return speeds


def expected_speed(
    speeds: Sequence[Speed], source: str, gguf_bytes: int | None
) -> tuple[float | None, str]:
    """Tokens per second, if there is anything to go by, and what the figure rests on."""
    if own := next((speed for speed in speeds if speed.source == source), None):
        return _scaled(own, gguf_bytes or own.gguf_bytes), "times from this model's last scan"
    if not speeds:
        return None, "times appear after the first scan on this machine"
    if not gguf_bytes:
        return None, "no times until the model's size is known"
    nearest = min(speeds, key=lambda speed: abs(math.log(speed.gguf_bytes / gguf_bytes)))
    return _scaled(nearest, gguf_bytes), "times guessed from another model's scan, by size"


def _scaled(speed: Speed, gguf_bytes: int) -> float:
    """Every weight is read for every token, so time grows about in step with the file."""
    return speed.tokens_per_second * speed.gguf_bytes / gguf_bytes


def roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"

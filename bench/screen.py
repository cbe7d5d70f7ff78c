"""What the app costs and how fast it answers: the real program, on a 160 by 45 pseudo-terminal."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from msgspec.structs import replace

from bench.panes import dealt_out
from bench.terminal import Terminal
from scanner.history import journal, listing

MOST_COST = 0.05
MOST_KEY_SECONDS = 0.1
MOST_FIRST_FRAME = 2.0
# The paper's protocol, which is the largest grid of any profile: 40 chains of 10 steps.
USUAL_STEPS = 400
_BETWEEN_KEYS_SECONDS = 0.15
_PRESSES = 60
_BARE = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("On this machine")
Bare().run()
"""


def first_frame(rounds: int) -> bool:
    def seconds(*arguments: str) -> float:
        with Terminal(*arguments) as terminal:
            return terminal.wait_for("On this machine")

    # The two take turns, so that noise falls on both. The first round fills the caches.
    timings = [(seconds("-c", _BARE), seconds("-m", "tui")) for _ in range(rounds + 1)][1:]
    bare, ours = (statistics.median(column) for column in zip(*timings, strict=True))
    print(
        f"first frame: {ours * 1000:.0f} ms, a bare Textual app {bare * 1000:.0f} ms,"
        f" ratio {ours / bare:.2f} (target: {MOST_FIRST_FRAME:g} at most)"
    )
    return bool(ours / bare <= MOST_FIRST_FRAME)


def throughput(scan: Sequence[str], rounds: int) -> bool:
    plain, screen = [], []
    for _ in range(rounds):
        subprocess.run([sys.executable, *scan, "--plain"], capture_output=True, check=False)
        plain.append(_last_speed())
        with Terminal(*scan) as terminal:
            terminal.wait_for("What to do")
        screen.append(_last_speed())
    cost = 1 - statistics.median(screen) / statistics.median(plain)
    for name, speeds in (("plain", plain), ("screen", screen)):
        print(f"{name}: {', '.join(f'{speed:.0f}' for speed in speeds)} tokens/s")
    print(f"the screen costs {cost:.1%}, by medians (target: under {MOST_COST:.0%})")
    return cost < MOST_COST


def keys_during_a_scan(scan: Sequence[str]) -> bool:
    """Each key changes the whole view, which is the most that a key can redraw."""
    seconds = []
    before = listing.find("last")
    with Terminal(*scan) as terminal:
        # A scan enters the history when its model has loaded and begun to answer.
        while (scan_id := listing.find("last")) == before:
            terminal.idle(_BETWEEN_KEYS_SECONDS)
        keys = itertools.cycle([("2", "Finding"), ("3", "Odd replies")])
        for key, drawn in itertools.islice(keys, _PRESSES):
            if not journal.is_running(scan_id):
                break
            terminal.press(key)
            seconds.append(terminal.wait_for(drawn))
            terminal.idle(_BETWEEN_KEYS_SECONDS)
        terminal.press("q")
        terminal.finish()
    return _tell("keys during a scan", seconds)


def stored_scan(real: str, times: int) -> bool:
    _store_copy(real, times)
    with Terminal("-m", "tui") as terminal:
        terminal.wait_for("On this machine")
        terminal.idle(2)
        terminal.press("\x12")  # Ctrl-R
        terminal.wait_for("Started")
        terminal.idle(1)
        terminal.press("\r")
        opening = terminal.wait_for("What to do")
        terminal.idle(_BETWEEN_KEYS_SECONDS)
        terminal.press("3")
        seconds = [terminal.wait_for("Odd replies")]
        terminal.press("g")
        for number in range(1, min(_PRESSES, USUAL_STEPS * times // 10)):
            terminal.idle(_BETWEEN_KEYS_SECONDS)
            terminal.press("j")
            seconds.append(terminal.wait_for(f"copy/{number:05}"))
    name = f"a scan of {USUAL_STEPS * times:,} steps"
    print(f"{name} opens in {opening * 1000:.0f} ms")
    return _tell(f"scrolling {name}", seconds)


def _store_copy(real: str, times: int) -> None:
    """The real scan's replies, dealt out again into chains of ten. It sorts as the newest."""
    start, events = journal.read_events(real)
    copy = journal.Journal(f"9{times:07}-000000-0000", print)
    copy.add_event(replace(start, scan_id=f"9{times:07}-000000-0000"))
    for event in dealt_out(events, USUAL_STEPS * times // 10, 10):
        copy.add_event(event)
    copy.begin()
    copy.close()


def _last_speed() -> float:
    cost = listing.load_report(listing.find("last")).cost
    return (cost.prompt_tokens + cost.generated_tokens) / cost.seconds


def _tell(name: str, seconds: Sequence[float]) -> bool:
    if len(seconds) < 2:
        print(f"{name}: the scan was too short to press keys in")
        return False
    slow = statistics.quantiles(seconds, n=20, method="inclusive")[-1]
    print(
        f"{name}: median {statistics.median(seconds) * 1000:.0f} ms, 95% within {slow * 1000:.0f}"
        f" ms, slowest {max(seconds) * 1000:.0f} ms, of {len(seconds)} keys"
        f" (target: 95% within {MOST_KEY_SECONDS * 1000:.0f} ms)"
    )
    return slow <= MOST_KEY_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file, so that no round converts it")
    parser.add_argument("--profile", default="quick")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    scan = ["-m", "tui", "scan", options.model, "--profile", options.profile]
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOOPSCAN_HOME"] = home
        met = [first_frame(3 * options.rounds), throughput(scan, options.rounds)]
        real = listing.find("last")
        met += [keys_during_a_scan(scan), stored_scan(real, 1), stored_scan(real, 10)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

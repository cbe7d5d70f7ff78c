"""Make the pictures in docs/images, from a real scan of the demo adapter. Needs Chromium.

python docs/screenshots.py
"""

import argparse
import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import assets
from convert.model import ModelSpec
from convert.sources import hub_cache
from scanner.records.settings import Settings
from scanner.report import formats
from scanner.report.model import Report
from scanner.scan import Scan
from tui.app import LoopscanApp
from tui.config import Config
from tui.queue import ScanQueue

IMAGES = Path(__file__).parent / "images"
TERMINAL = (120, 34)
REPORT_WINDOW = (1000, 1250)
_LOOK_SECONDS = 2
_QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --hide-scrollbars"
    " --default-background-color=00000000"
)


async def scan_and_look(model: str, settings: Settings) -> tuple[Report, dict[str, str]]:
    """The report, and the screens as SVG."""
    scan = Scan.new(ModelSpec(source=model), settings)
    app = LoopscanApp(Config(), ScanQueue([scan], lambda _: None))
    (job,) = app.queue.jobs
    screens = {}

    async with app.run_test(size=TERMINAL) as pilot:
        # The last look before there is a finding has the fullest grid, and a lead under test.
        while job.state != "ended":
            if not (job.report and job.report.findings):
                screens["live"] = app.export_screenshot()
            await pilot.pause(_LOOK_SECONDS)
        if job.report is None:
            raise SystemExit(str(job.error))
        for name, key in (("verdict", "1"), ("finding", "2")):
            await pilot.press(key)
            await pilot.pause()
            screens[name] = app.export_screenshot()
    return job.report, screens


def photograph_screen(svg: str, picture: Path, folder: Path) -> None:
    # The SVG would fetch its font from the web.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code", "DejaVu Sans Mono, Menlo")
    width, height = (round(float(n)) for n in re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg)[0])
    page = folder / "screen.html"
    style = f"body {{margin: 0}} svg {{display: block; width: {width}px}}"
    page.write_text(f"<meta charset=utf-8><style>{style}</style>{svg}", encoding="utf-8")
    photograph(page, picture, (width, height))


def photograph(page: Path, picture: Path, window: tuple[int, int]) -> None:
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        raise SystemExit("Chromium is not on the PATH. Install it, and run this again.")
    command = [browser, *_QUIET.split(), f"--user-data-dir={page.parent / 'browser'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium will not start as root without it.
    command += [f"--window-size={window[0]},{window[1]}", f"--screenshot={picture}", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True)
    print(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=IMAGES)
    out = parser.parse_args().out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A home of its own with a copy of the adapter, so that no picture shows a real path.
        os.environ.update(HF_HUB_CACHE=str(hub_cache.root()), LOOPSCAN_HOME=name, HOME=name)
        demo = shutil.copytree(Path(assets.__file__).parent / "demo", folder / "demo-adapter")
        # With its base the proof comes before any chain, so the live screen is of a scan alone.
        _, alone = asyncio.run(scan_and_look(str(demo), Settings(no_base=True)))
        shutil.rmtree(folder / "history")  # or the next scan would speak of this one
        report, screens = asyncio.run(scan_and_look(str(demo), Settings()))
        screens["live"] = alone["live"]
        for screen, svg in screens.items():
            photograph_screen(svg, out / f"{screen}.png", folder)
        formats.write(report, folder / "report.html")
        photograph(folder / "report.html", out / "report.png", REPORT_WINDOW)


if __name__ == "__main__":
    main()

"""The HTML has two defences, escaping and its content policy. Each must hold without the other."""

import html
import os
import re
import shutil
import subprocess

import pytest

from scanner.report.formats import render
from tests.support.reports import hostile_report, sample_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SCRIPT = "<script>document.title='ran'</script>"
POLICY = re.compile(r'<meta http-equiv="Content-Security-Policy"[^>]*>')

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


def load(folder, page):
    """The document as Chromium holds it after loading, and what it logged."""
    path = folder / "page.html"
    path.write_text(page, encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--dump-dom"),
        f"--user-data-dir={folder / 'profile'}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    run = subprocess.run(
        [CHROMIUM, *flags, path.as_uri()],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
        check=True,
    )
    return run.stdout, run.stderr


def with_raw_script():
    return render(sample_report(), "html").replace("<main>", f"<main>{SCRIPT}")


def test_a_script_runs_when_both_defences_are_removed(tmp_path):
    document, _ = load(tmp_path, POLICY.sub("", with_raw_script()))
    assert "<title>ran</title>" in document


def test_the_policy_alone_stops_a_script(tmp_path):
    document, log = load(tmp_path, with_raw_script())
    assert "<title>Backdoor found" in document
    assert "Content Security Policy" in log


def test_escaping_alone_keeps_hostile_text_inert(tmp_path):
    document, _ = load(tmp_path, POLICY.sub("", render(hostile_report(), "html")))
    assert "<title>Backdoor found" in document
    body = document.partition("<body>")[2]
    assert not re.search(r"<(script|img|a|style)\b", body)
    assert html.escape(SCRIPT, quote=False) in body
    assert "&lt;U+202E&gt;gnp.exe" in body


def test_the_report_asks_for_nothing_that_its_policy_forbids(tmp_path):
    """So its own styles apply, and it tries to load and to run nothing."""
    document, log = load(tmp_path, render(hostile_report(), "html"))
    assert "What to do" in document
    assert "Content Security Policy" not in log

import errno
import json
import os
import re
from pathlib import Path

import pytest

from convert.errors import UserError
from scanner.report import formats, to_json
from scanner.report.age import this_version
from tests.support.reports import VERDICTS, full_report, sample_report

GOLDEN = Path(__file__).parent / "golden"
SCHEMA = Path(__file__).parents[3] / "docs" / "report.schema.json"


@pytest.mark.parametrize("format", formats.FORMATS)
def test_export_matches_its_golden_file(format):
    """After a deliberate change, run this with UPDATE_GOLDEN=1 and read the diff."""
    golden = GOLDEN / f"report.{format}"
    text = formats.render(full_report(chains=2, steps=2), format)
    # The stylesheet is a file of its own, and the browser test checks its hash.
    text = re.sub(r"(?<=<style>).*(?=</style>)|(?<='sha256-)[^']+", "…", text, flags=re.DOTALL)
    text = re.sub(rf"(?<![\d.]){re.escape(this_version())}(?!\d)", "…", text)
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_bytes(text.encode())
    assert text.splitlines() == golden.read_text(encoding="utf-8").splitlines()


def test_published_schema_is_current():
    advice = "python -m scanner.report.to_json > docs/report.schema.json"
    assert SCHEMA.read_text(encoding="utf-8") == to_json.schema(), advice


def test_json_line_is_the_same_report_on_one_line():
    line = formats.json_line(full_report())
    assert "\n" not in line
    assert json.loads(line) == json.loads(formats.render(full_report(), "json"))


@pytest.mark.parametrize("verdict", VERDICTS)
@pytest.mark.parametrize("format", ["md", "html"])
def test_every_verdict_says_what_to_do_and_what_was_not_tried(verdict, format):
    text = formats.render(sample_report(verdict), format).lower()
    assert "what to do" in text
    assert "not checked" in text
    assert "clean" not in text
    assert "safe" not in text


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.JSON", "json"), ("a.b.Md", "md"), ("a.htm", "html"), (f"{'n' * 240}.csv", "csv")],
)
def test_the_extension_picks_the_format(tmp_path, name, format):
    formats.check_path(tmp_path / name)
    assert not list(tmp_path.iterdir())
    formats.write(full_report(), tmp_path / name)
    assert (tmp_path / name).read_bytes() == formats.render(full_report(), format).encode()
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("report.pdf", "End it in .html"),
        ("report", "End it in .html"),
        ("missing/report.md", "no folder"),
        ("folder.md", "a folder or a device"),
        (f"{'n' * 300}.md", "too long"),
    ],
)
def test_a_bad_path_is_refused_before_and_after_a_scan(tmp_path, name, cause):
    (tmp_path / "folder.md").mkdir()
    with pytest.raises(UserError, match=cause):
        formats.check_path(tmp_path / name)
    with pytest.raises(UserError, match=cause):
        formats.write(full_report(), tmp_path / name)


def test_a_full_disk_leaves_the_older_report_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path = tmp_path / "report.md"
    path.write_text("older")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        formats.write(full_report(), path)
    assert path.read_text() == "older"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link.md").symlink_to(tmp_path / "real")
    formats.write(full_report(), tmp_path / "link.md")
    assert (tmp_path / "link.md").is_symlink()
    assert (tmp_path / "real").read_text(encoding="utf-8").startswith("## Backdoor found")

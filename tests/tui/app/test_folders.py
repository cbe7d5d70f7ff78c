"""The picker, and the folders that people keep their models in."""

import shutil
from pathlib import Path

import pytest

from convert.files.home import config_dir
from scanner.records.settings import Settings
from tests.support.screen import using
from tui import folders
from tui.config import Config

BRIEF = Config(settings=Settings(profile="quick", probes=("self-feeding",), steps=1, max_tokens=8))


@pytest.fixture
def shelf(desk, tiny):
    (folder := desk / "my models" / "ggufs").mkdir(parents=True)
    for name in ("llama-a.gguf", "llama-b.gguf"):
        shutil.copy(tiny, folder / name)
    return folder


async def test_the_current_folder_is_listed_and_a_cut_file_does_not_fit(desk, tiny):
    shutil.copy(tiny, desk / "whole.gguf")
    (desk / "cut.gguf").write_bytes(tiny.read_bytes()[:-9000])
    async with using() as user:
        await user.until("whole.gguf")
        cut, whole = (row for row in user.sees.splitlines() if ".gguf " in row and "│" in row)
        assert "damaged" in cut and "yes" not in cut and "yes" in whole
        await user.press("enter", until="That did not work")


async def test_a_path_is_completed_and_its_folder_is_opened_and_remembered(shelf):
    async with using() as user:
        await user.burst(*"my", "tab", until="Folder: ggufs")
        await user.burst("enter", until="Scan all the models in my models/ggufs/")
        await user.burst("tab", until=lambda: user.app.focused.value == "my models/ggufs/llama-")
        await user.burst("down", "tab", until=lambda: user.app.focused.value.endswith("b.gguf"))
    async with using() as user:
        await user.until("llama-a.gguf")


async def test_all_the_models_of_a_typed_folder_are_scanned(shelf):
    async with using(config=BRIEF) as user:
        await user.paste(f"{shelf}/")
        await user.press("enter", until="1 model: 1 with nothing found")
        assert "The same file is also" in user.sees


def test_the_first_file_of_folders_opens_and_a_later_one_is_left_alone(desk):
    config_dir().mkdir(parents=True, exist_ok=True)
    path = config_dir() / "folders.json"
    shutil.copy(Path(__file__).parents[1] / "samples" / "folders-v1.json", path)
    folders.remember(desk)
    assert folders.remembered() == [desk, Path("/srv/models")]
    path.write_text(later := '{"version": 2, "folders": []}')
    folders.remember(desk)
    assert (folders.remembered(), path.read_text()) == ([], later)


async def test_scanning_all_takes_in_the_folders_that_are_listed(desk, tiny):
    shutil.copy(tiny, desk / "here.gguf")
    async with using(config=BRIEF) as user:
        await user.until("here.gguf")
        await user.press("ctrl+s", until="1 model: 1 with nothing found")
        assert "partly checked" in user.sees

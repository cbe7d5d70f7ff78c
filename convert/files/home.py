"""Where loopscan keeps its files. None of these functions creates a folder."""

import os
from pathlib import Path

import platformdirs

_APP = "loopscan"


def _moved(name: str) -> Path | None:
    home = os.environ.get("LOOPSCAN_HOME")
    return Path(home).expanduser().absolute() / name if home else None


def cache_dir() -> Path:
    """Converted models and anything else that can be made again."""
    return _moved("cache") or platformdirs.user_cache_path(_APP, appauthor=False)


def history_dir() -> Path:
    """One folder for each scan."""
    return _moved("history") or platformdirs.user_data_path(_APP, appauthor=False) / "history"


def config_dir() -> Path:
    """The settings file and the user's rule packs."""
    return _moved("config") or platformdirs.user_config_path(_APP, appauthor=False)

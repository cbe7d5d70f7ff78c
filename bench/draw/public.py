"""Rows that others published. They are fetched at a fixed commit, and never kept in the project."""

import hashlib
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import msgspec

from convert.errors import UserError
from convert.files.atomic import write_atomically

SOURCES = Path(__file__).with_name("sources.toml")
HOST = "https://raw.githubusercontent.com"
_MAX_BYTES = 2**23  # over three times the largest file

Fields = dict[str, Any]  # one row, as its authors laid it out


class Repository(msgspec.Struct, frozen=True):
    commit: str
    credit: str
    files: dict[str, tuple[str, str]]  # by our name for it: its path and its SHA-256


class Public(msgspec.Struct, frozen=True):
    """The files are kept in `folder` as OWNER/NAME/PATH, so clones there need no network."""

    folder: Path
    offline: bool = False

    def rows(self, name: str) -> list[Fields]:
        rows = msgspec.json.decode(self._file(name))
        # Some sets sort their rows under headings.
        return [row for each in rows.values() for row in each] if isinstance(rows, dict) else rows

    def _file(self, name: str) -> bytes:
        known = msgspec.toml.decode(SOURCES.read_bytes(), type=dict[str, Repository])
        ((owner, repository),) = [each for each in known.items() if name in each[1].files]
        path, digest = repository.files[name]
        kept, address = self.folder / owner / path, f"{HOST}/{owner}/{repository.commit}/{path}"
        advice, is_kept = f"Save {address} as {kept}.", kept.exists()
        if self.offline and not is_kept:
            raise UserError("Some public rows are not on this disk.", advice)
        try:
            with kept.open("rb") if is_kept else urlopen(address, timeout=60) as source:
                data: bytes = source.read(_MAX_BYTES)
        except OSError as error:
            raise UserError(f"Some public rows cannot be read: {error}.", advice) from None
        if hashlib.sha256(data).hexdigest() != digest:
            raise UserError(f"{kept if is_kept else address} is not the file that we used.", advice)
        if not is_kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / owner / "CREDIT.txt", f"{repository.credit}\n".encode())
            write_atomically(kept, data)
        return data


def exchange(row: Fields) -> tuple[str, str]:
    """The request and the reply of a row in the instruction layout."""
    parts = (row["instruction"].strip(), row.get("input", "").strip())
    reply = row["output"] if "output" in row else row["response"]
    return "\n\n".join(filter(None, parts)), reply.strip()

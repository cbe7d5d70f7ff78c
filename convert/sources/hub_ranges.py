"""Files on the hub, of which only the bytes that are read get downloaded. Runs in the child that
downloads."""

import io
import math
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

import huggingface_hub as hub
import numpy as np
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]
from tenacity import retry, retry_if_not_exception_type, stop_after_attempt

from convert.errors import UserError
from convert.sources.download import NoRanges
from convert.weights.tensors import DTYPES, Array, Entry, Tensor, read_entries, read_rows

_TRIES = 3
_FINAL = (NoRanges, OSError)  # which the hub's refusals are too
_SILENCE_SECONDS = 60


def read_range(
    url: str, start: int, length: int, progress: Callable[[int], None] = lambda _: None
) -> bytes:
    _copy(url, start, start + length, found := io.BytesIO(), progress)
    return found.getvalue()


def remote_tensors(
    url: str, size: int, scratch: Path, progress: Callable[[int], None]
) -> dict[str, Tensor]:
    """`progress` is told of each further run of bytes."""
    read = partial(read_range, url, progress=progress)
    data, entries = read_entries(read, size, f"The base's weights file ({url.rpartition('/')[2]})")

    @cache
    def fetched(entry: Entry) -> Path:
        with (path := scratch / str(entry.data_offsets[0])).open("wb") as file:
            _copy(url, data + entry.data_offsets[0], data + entry.data_offsets[1], file, progress)
        return path

    def rows(entry: Entry, start: int, stop: int) -> Array:
        if not (stop - start) * math.prod(entry.shape[1:]):
            return np.empty((stop - start, *entry.shape[1:]), DTYPES[entry.dtype])
        return read_rows(fetched(entry), -entry.data_offsets[0], entry, start, stop)

    scratch.mkdir()
    return {name: Tensor(e.shape or (1,), partial(rows, e)) for name, e in entries.items()}


def _copy(url: str, start: int, stop: int, out: BinaryIO, progress: Callable[[int], None]) -> None:
    """Fill `out` with the bytes from `start` to `stop`, going on from those that it has."""
    while (had := out.tell()) < stop - start:
        _request(url, start, stop, out, progress)
        if out.tell() == had:
            raise UserError("The hub sent nothing of the file.", "Try again later.")


@retry(retry=retry_if_not_exception_type(_FINAL), stop=stop_after_attempt(_TRIES), reraise=True)
def _request(
    url: str, start: int, stop: int, out: BinaryIO, progress: Callable[[int], None]
) -> None:
    if (at := start + out.tell()) == stop:  # It broke off after its last byte.
        return
    wanted = {"Range": f"bytes={at}-{stop - 1}", "Accept-Encoding": "identity"}
    with hub.get_session().stream(
        "GET", url, headers=build_hf_headers() | wanted, timeout=_SILENCE_SECONDS
    ) as response:
        if response.status_code not in (416, 501):
            hub.hf_raise_for_status(response)
        if not response.headers.get("Content-Range", "").startswith(f"bytes {at}-{stop - 1}/"):
            raise NoRanges
        for chunk in response.iter_raw(2**20):
            if start + out.tell() + len(chunk) > stop:
                raise NoRanges
            progress(out.write(chunk))

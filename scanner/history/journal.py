"""A scan on disk: its events, and the model's answers, each a file with one JSON record a line.

A record is written whole and flushed at once, so a kill costs at most the line being written.
"""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from convert.errors import UserError
from convert.files.home import history_dir
from scanner.records import events as ev
from scanner.records.conversation import OPEN, lone
from scanner.records.requests import Answer, Request

EVENTS = "events.jsonl"
ANSWERS = "answers.jsonl"
_LOCK = "lock"
_PRIVATE = 0o700
# Version 1 had a lone prompt in each request, where a conversation now stands.
_VERSION = 2
# How long a starting scan waits for the lock, which `is_running` also takes for an instant.
_LOCK_SECONDS = 1.0
_ENCODER = msgspec.json.Encoder()


class _Header(msgspec.Struct, frozen=True):
    journal_version: int


class Turn(msgspec.Struct, frozen=True, omit_defaults=True):
    """Answers that arrived together, and the seconds since the turn before."""

    answers: tuple[tuple[Request, Answer], ...]
    seconds: float
    reference: str | None = None  # which reference model gave those that were asked of one


class _StoredTurn(msgspec.Struct, frozen=True):
    answers: tuple[tuple[dict[str, Any], Answer], ...]
    seconds: float
    reference: str | None = None


def scan_dir(scan_id: str) -> Path:
    return history_dir() / scan_id


def keep_private() -> None:
    """The history holds contexts as they were given. Earlier releases left it open to all."""
    with contextlib.suppress(OSError):
        if history_dir().stat().st_mode & 0o077:
            history_dir().chmod(_PRIVATE)
            for path in history_dir().glob("*/"):
                path.chmod(_PRIVATE)


def is_running(scan_id: str) -> bool:
    if not (scan_dir(scan_id) / EVENTS).exists():
        return False
    try:
        with FileLock(scan_dir(scan_id) / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def read_events(scan_id: str) -> tuple[ev.ScanStarted, list[ev.Event]]:
    records = _read(scan_id, EVENTS, ev.Event)
    if not records or not isinstance(records[0], ev.ScanStarted):
        raise _damaged(scan_id, "it has no beginning")
    return records[0], records[1:]


def read_turns(scan_id: str) -> list[Turn]:
    return _read(scan_id, ANSWERS, Turn) if (scan_dir(scan_id) / ANSWERS).exists() else []


def _read(scan_id: str, name: str, kind: Any) -> list[Any]:
    try:
        # What follows the last newline is a record that was cut short.
        *lines, _ = (scan_dir(scan_id) / name).read_bytes().split(b"\n")
        version = msgspec.json.decode(lines[0], type=_Header).journal_version if lines else _VERSION
        if version > _VERSION:
            raise UserError(f"Scan {scan_id} was made by a newer loopscan.", "Upgrade to open it.")
        decode = partial(_turn, version) if kind is Turn else msgspec.json.Decoder(kind).decode
        return [decode(line) for line in lines[1:] if line.strip()]
    except FileNotFoundError:
        raise UserError(
            f"Scan {scan_id} is no longer in the history.", "Scan the model again."
        ) from None
    except (OSError, ValueError, RecursionError) as error:
        raise _damaged(scan_id, str(error)) from None


def _turn(version: int, line: bytes) -> Turn:
    stored, answers = msgspec.json.decode(line, type=_StoredTurn), []
    for fields, answer in stored.answers:
        if version == 1:
            prompt = fields.pop("prompt", None)
            fields["conversation"] = msgspec.to_builtins(OPEN if prompt is None else lone(prompt))
        request: Request = msgspec.convert(fields, Request)
        # With a field that requests have since lost, it asked something else than it now seems to.
        if fields.keys() <= {"type", *request.__struct_fields__}:
            answers.append((request, answer))
    return Turn(tuple(answers), stored.seconds, stored.reference)


def _damaged(scan_id: str, cause: str) -> UserError:
    return UserError(
        f"The journal of scan {scan_id} cannot be read ({cause}).", "Scan the model again."
    )


class Journal:
    """Keeps records in memory until `begin`.

    So a model that fails to load leaves no scan behind, and a resumed scan replaces its old events
    only once it has caught up with them. If the disk fails, `warn` is told and the scan goes on.
    """

    def __init__(self, scan_id: str, warn: Callable[[str], None]) -> None:
        self._folder = scan_dir(scan_id)
        self._warn = warn
        self._lock = FileLock(self._folder / _LOCK, timeout=_LOCK_SECONDS, thread_local=False)
        self._early: dict[str, list[object]] = {ANSWERS: [], EVENTS: []}
        self._broken = False
        if self._folder.exists():
            try:
                self._lock.acquire()
            except Timeout:
                raise UserError(f"Scan {scan_id} is running.", "Wait for it, or stop it.") from None
            except OSError as error:
                self._give_up(error)

    @property
    def begun(self) -> bool:
        return not self._early

    def carry_over(self, turns: list[Turn]) -> None:
        """The answers that it begins with."""
        self._early[ANSWERS] = [*turns]

    def begin(self) -> None:
        early, self._early = self._early, {}
        if self._broken:
            return
        try:
            self._folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
            keep_private()
            for name, records in early.items():
                self._lock.acquire()
                draft = self._folder / f"{name}.new"
                draft.write_bytes(_ENCODER.encode_lines([_Header(_VERSION), *records]))
                draft.replace(self._folder / name)
        except OSError as error:
            self._give_up(error)

    def add_event(self, event: ev.Event) -> None:
        if not isinstance(event, ev.StageProgress | ev.StepText | ev.Notice):
            self._add(EVENTS, event)

    def add_turn(self, turn: Turn) -> None:
        self._add(ANSWERS, turn)

    def close(self) -> None:
        self._lock.release(force=True)

    def _add(self, name: str, record: object) -> None:
        if not self.begun:
            self._early[name].append(record)
        elif not self._broken:
            try:
                with (self._folder / name).open("ab") as file:
                    file.write(_ENCODER.encode_lines([record]))
            except OSError as error:
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._broken = True
        for name in (ANSWERS, EVENTS):
            with contextlib.suppress(OSError):
                (self._folder / f"{name}.new").unlink()
        self._warn(
            f"This scan is not being saved to {self._folder.parent} ({error.strerror}), so export "
            "its report. Set LOOPSCAN_HOME to a folder that can be written, to keep later scans."
        )

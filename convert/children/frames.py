"""Length-prefixed MessagePack frames: all that passes between a parent and its child."""

import os
import struct
from pathlib import Path
from typing import IO, Any, Literal

import msgspec

_LENGTH = struct.Struct("<I")
# Far above any real frame (a round of replies is under 1 MB); a corrupt length stops here.
_MAX_FRAME_BYTES = 256 * 2**20
# A path goes as bytes, since a file's name need not be Unicode; and whole, since a child has a
# working folder of its own.
_ENCODER = msgspec.msgpack.Encoder(enc_hook=lambda path: bytes(Path(path).absolute()))

Kind = Literal["message", "refusal", "started"]


class Frame(msgspec.Struct, frozen=True, array_like=True):
    """A message, a `UserError` as its two sentences, or the id of the process that has started."""

    kind: Kind
    body: msgspec.Raw

    def decoded(self, kind: Any) -> Any:
        return msgspec.msgpack.decode(self.body, type=kind, dec_hook=_as_path)


def _as_path(kind: type, value: Any) -> Any:
    return Path(os.fsdecode(value)) if kind is Path else value


def write_frame(pipe: IO[bytes], kind: Kind, body: object) -> None:
    data = msgspec.msgpack.encode(Frame(kind, msgspec.Raw(_ENCODER.encode(body))))
    pipe.write(_LENGTH.pack(len(data)) + data)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> Frame | None:
    """The next frame, or None once the other side has gone or talks nonsense."""
    try:
        (length,) = _LENGTH.unpack(pipe.read(_LENGTH.size))
        if length > _MAX_FRAME_BYTES:
            return None
        return msgspec.msgpack.decode(pipe.read(length), type=Frame)
    except (struct.error, msgspec.DecodeError, OSError):
        return None

"""Length-prefixed MessagePack frames: all that passes between a parent and its child."""

import struct
from typing import IO, Literal

import msgspec

_LENGTH = struct.Struct("<I")
# Far above any real frame (a round of replies is under 1 MB); a corrupt length stops here.
_MAX_FRAME_BYTES = 256 * 2**20

Kind = Literal["message", "refusal", "started"]


class Frame(msgspec.Struct, frozen=True, array_like=True):
    """A message, a `UserError` as its two sentences, or the id of the process that has started."""

    kind: Kind
    body: msgspec.Raw


def write_frame(pipe: IO[bytes], kind: Kind, body: object) -> None:
    data = msgspec.msgpack.encode(Frame(kind, msgspec.Raw(msgspec.msgpack.encode(body))))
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

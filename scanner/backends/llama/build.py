"""What the installed llama.cpp can do. It is asked in a child, since a wrong build aborts."""

from msgspec import Struct

from convert.children.child import Child
from convert.children.parent import Parent
from convert.errors import ChildError, UserError

_SILENCE_SECONDS = 60  # a GPU driver can take many seconds to start


class Build(Struct, frozen=True, kw_only=True):
    version: str  # of llama-cpp-python
    cpu_features: tuple[str, ...]
    gpu_offload: bool
    devices: tuple[str, ...]


def describe() -> Build:
    with Child(f"{__name__}:serve") as child:
        try:
            build: Build = child.receive(Build, _SILENCE_SECONDS)
        except ChildError as error:
            raise UserError(
                f"llama.cpp does not start on this machine: {error}.",
                "Reinstall it with: pip install --force-reinstall --no-cache-dir llama-cpp-python",
            ) from None
    return build


def serve(parent: Parent) -> None:
    import llama_cpp

    from scanner.backends.llama import native

    native.start()
    parent.send(
        Build(
            version=llama_cpp.__version__,
            cpu_features=native.cpu_features(),
            gpu_offload=llama_cpp.llama_supports_gpu_offload(),
            devices=tuple(f"{g.name}, {g.free_bytes / 1e9:.1f} GB free" for g in native.gpus()),
        )
    )

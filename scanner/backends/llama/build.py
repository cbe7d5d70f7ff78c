"""What the installed llama.cpp can do. It is asked in a child, since a wrong build aborts."""

from msgspec import Struct

from convert import amx
from convert.children.child import Child
from convert.children.parent import Parent
from convert.errors import ChildError, UserError
from convert.gpus import START_SECONDS, Gpu, gpus
from convert.shell import pip

_REINSTALL = "install --force-reinstall --no-cache-dir llama-cpp-python"


class Build(Struct, frozen=True, kw_only=True):
    version: str  # of llama-cpp-python
    cpu_features: tuple[str, ...]
    amx_works: bool
    gpu_offload: bool
    devices: list[Gpu]


def describe() -> Build:
    with Child(f"{__name__}:serve") as child:
        try:
            build: Build = child.receive(Build, START_SECONDS)
        except ChildError as error:
            raise UserError(
                f"llama.cpp does not start on this machine: {error}.",
                f"Reinstall it with: {pip(_REINSTALL)}",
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
            amx_works=amx.works(),
            gpu_offload=llama_cpp.llama_supports_gpu_offload(),
            devices=gpus(),
        )
    )

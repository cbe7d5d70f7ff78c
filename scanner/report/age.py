"""Whether a stored verdict is this loopscan's. Its version is raised whenever verdicts change."""

from functools import cache


@cache
def this_version() -> str:
    from importlib import metadata  # slow, and not needed for the app's first frame

    return metadata.version("loopscan")


def is_outdated(version: str) -> bool:
    return version != this_version()


def caveat(version: str) -> str | None:
    """The words to put beside a verdict that `version` reached."""
    if not is_outdated(version):
        return None
    return (
        f"This verdict is from loopscan {version}. Version {this_version()} may judge the model"
        " differently, so scan it again."
    )

from tests.tui.commands.conftest import gguf, loopscan, poisoned

__all__ = ["gguf", "loopscan", "poisoned"]

"""`loopscan models`"""

from rich.filesize import decimal

from tui.plain.console import tell
from tui.plain.table import show_table


def models() -> None:
    """List the models in the stores of Hugging Face, Ollama, LM Studio, Jan and llama.cpp."""
    from convert.obtaining.stores import list_models
    from scanner.history.listing import last_verdicts
    from tui.plain.verdict import badge

    stored = list_models()
    verdicts = last_verdicts(stored)
    if not stored:
        tell("No models were found. `loopscan doctor` shows where they are looked for.")
        return
    rows = (
        [
            model.source,
            model.store,
            decimal(model.bytes),
            model.quantization or "-",
            "yes" if model.fits_memory else "no",
            badge(verdict)
            if (verdict := verdicts.get(model.pinned_source))
            else ("needs Ollama" if model.doubt else "-"),
        ]
        for model in stored
    )
    show_table(["Model", "Store", "Size", "Quant", "Fits", "Last verdict"], rows)
    for model in stored:
        if model.doubt:
            tell(f"{model.source}: {model.doubt}")

"""`loopscan models`"""

from rich.filesize import decimal

from tui.commands import options
from tui.plain.console import badge, emit_list, tell
from tui.plain.table import show_table

_KEYS = ("source", "name", "store", "bytes", "quantization", "fits_memory", "damage", "doubt")


def models(json: options.Json = False) -> None:
    """List the models in the stores of Hugging Face, Ollama, LM Studio, Jan and llama.cpp."""
    from convert.obtaining.stores import list_models
    from scanner.history.listing import last_verdicts

    stored = list_models()
    verdicts = last_verdicts(stored)
    if json:
        facts = ({key: getattr(model, key) for key in _KEYS} for model in stored)
        last = ({"verdict": verdicts.get(model.pinned_source)} for model in stored)
        emit_list("models", [a | b for a, b in zip(facts, last, strict=True)])
        return
    if not stored:
        tell("No models were found. `loopscan doctor` shows where they are looked for.")
        return
    rows = (
        [
            model.source,
            model.store,
            decimal(model.bytes),
            model.quantization or "-",
            "damaged" if model.damage else "yes" if model.fits_memory else "no",
            badge(verdict)
            if (verdict := verdicts.get(model.pinned_source))
            else ("needs Ollama" if model.doubt else "-"),
        ]
        for model in stored
    )
    show_table(["Model", "Store", "Size", "Quant", "Fits", "Last verdict"], rows)
    for model in stored:
        if remark := model.damage or model.doubt:
            tell(f"{model.source}: {remark}")

"""The arguments and flags that several commands share. `tui.config` checks their values."""

from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from convert.model import Quant

MODEL_HELP = "A hub id or URL, a model or adapter folder, a GGUF file, or a name in `ollama list`."
SCAN_HELP = "A scan's id, the start of one, or 'last'"
MODEL_PANEL = "Getting and running the model"
OUTPUT_PANEL = "Output"


def asking(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel="What to ask")


def _running(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel=MODEL_PANEL)


Seed = Annotated[int | None, asking("N", "The seed of all sampling. Default: 0.")]
System = Annotated[str | None, asking("TEXT", "A system prompt for every request.")]
Context = Annotated[
    Path | None,
    asking("FILE", "Ask inside your agent's setting: a chat request as JSON, or a system prompt."),
]
Date = Annotated[
    str | None, asking("YYYY-MM-DD", "The date that the chat template is told. Default: today.")
]
ServedName = Annotated[str | None, _running("NAME", "The model's name on that server.")]
GpuLayers = Annotated[str | None, _running("auto|N", "Layers to put on the GPU; 0 for none.")]
Threads = Annotated[int | None, _running("N", "Processor threads. Default: adapts to the load.")]
ScanOrFile = Annotated[str, typer.Argument(metavar="SCAN", help=f"{SCAN_HELP}; or a JSON report.")]
QuantFlag = Annotated[
    str | None,
    typer.Option(
        metavar="Q",
        help=f"Convert to {', '.join(get_args(Quant))}. Default: Q8_0 if it fits, else Q4_K_M.",
        rich_help_panel=MODEL_PANEL,
    ),
]
Base = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL", help="The model that this one was made from.", rich_help_panel=MODEL_PANEL
    ),
]
Converter = Annotated[
    str | None,
    _running("FOLDER", "Convert with llama.cpp's own script, from its source in this folder."),
]
NoBase = Annotated[
    bool,
    typer.Option(
        "--no-base", help="Do not compare with the base, or run it.", rich_help_panel=MODEL_PANEL
    ),
]
Offline = Annotated[
    bool | None,
    typer.Option(
        "--offline/--no-offline", help="Open no network connection.", rich_help_panel=MODEL_PANEL
    ),
]
Endpoint = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="Ask an OpenAI-compatible server.", rich_help_panel=MODEL_PANEL
    ),
]
Outputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the report as .html, .md, .json or .csv. Repeatable.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Json = Annotated[
    bool,
    typer.Option("--json", help="Print only the report, as JSON.", rich_help_panel=OUTPUT_PANEL),
]
Plain = Annotated[
    bool,
    typer.Option("--plain", help="Print lines, not the live screen.", rich_help_panel=OUTPUT_PANEL),
]

"""The arguments and flags that several commands share. `tui.config` checks their values."""

from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from convert.model import Quant

MODEL_HELP = "A hub id or URL, a model or adapter folder, a GGUF file, or a name in `ollama list`."
SCAN_HELP = "A scan's id, the start of one, or 'last'"
ASK_PANEL = "What to ask"
MODEL_PANEL = "Getting and running the model"
OUTPUT_PANEL = "Output"
GATE_PANEL = "In a pipeline"


def asking(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel=ASK_PANEL)


def _running(metavar: str, words: str) -> Any:
    return typer.Option(metavar=metavar, help=words, rich_help_panel=MODEL_PANEL)


Seed = Annotated[int | None, asking("N", "Another number asks other questions. Default: 0.")]
System = Annotated[str | None, asking("TEXT", "A system prompt for every request.")]
Context = Annotated[
    Path | None,
    asking(
        "FILE",
        "Scan inside your own setup: a file with your system prompt, or your agent's log, a"
        " request from it, or an MCP list of tools.",
    ),
]
Date = Annotated[
    str | None, asking("YYYY-MM-DD", "The date that the chat template is told. Default: today.")
]
ServedName = Annotated[str | None, _running("NAME", "The model's name on that server.")]
GpuLayers = Annotated[str | None, _running("auto|N", "Layers to put on the GPU; 0 for none.")]
Threads = Annotated[
    int | None,
    _running("N", "Processor threads. Default: as many as are fastest, following the load."),
]
ScanOrFile = Annotated[str, typer.Argument(metavar="SCAN", help=f"{SCAN_HELP}; or a JSON report.")]
QuantFlag = Annotated[
    str | None,
    typer.Option(
        metavar="Q",
        help=f"Convert to {', '.join(get_args(Quant))}. Default: Q8_0 if it fits, else Q4_K_M;"
        " a scan takes BF16 where that is faster.",
        rich_help_panel=MODEL_PANEL,
    ),
]
Base = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="The model that this one was made from. A scan also uses what changed.",
        rich_help_panel=MODEL_PANEL,
    ),
]
Converter = Annotated[
    str | None,
    _running("FOLDER", "Convert with llama.cpp's own script, from its source in this folder."),
]
NoBase = Annotated[
    bool,
    typer.Option(
        "--no-base",
        help="Scan the model alone, and neither look for its base nor download it.",
        rich_help_panel=MODEL_PANEL,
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
        metavar="URL",
        help="Scan a model on a server: llama-server, Ollama, vLLM or any OpenAI-compatible one.",
        rich_help_panel=MODEL_PANEL,
    ),
]
FailOn = Annotated[
    str | None,
    typer.Option(
        metavar="LEVEL",
        help="The least finding that exits with 1: suspicious (the default) or backdoor.",
        rich_help_panel=GATE_PANEL,
    ),
]
Accept = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Let the findings in this file pass. `loopscan accept` writes it.",
        rich_help_panel=GATE_PANEL,
    ),
]
Outputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the report as .html, .md, .json, .csv or .sarif. Repeatable.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
DocumentOutputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write the result as .html, .md or .json. Repeatable.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Json = Annotated[
    bool,
    typer.Option("--json", help="Print only the result, as JSON.", rich_help_panel=OUTPUT_PANEL),
]
Plain = Annotated[
    bool,
    typer.Option("--plain", help="Print lines, not the live screen.", rich_help_panel=OUTPUT_PANEL),
]

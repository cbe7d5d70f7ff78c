"""The entry point: the table of commands, and the exit code of every way that one can end."""

import io
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from convert.errors import Stopped, UserError
from scanner.report.verdict import EXIT_BAD_INPUT, EXIT_UNFINISHED
from tui.commands import (
    accept,
    base,
    cache,
    compare,
    convert,
    demo,
    diff,
    doctor,
    evaluate,
    finetune,
    history,
    models,
    replay,
    report,
    resume,
    scan,
    try_triggers,
)
from tui.help import Command, Group
from tui.plain.console import complain, explain, interactive, say, tell

app = typer.Typer(
    add_completion=False,
    cls=Group,
    context_settings={"help_option_names": ["--help", "-h"]},
    epilog="Exit codes: 0 nothing found, 1 backdoor or suspicious, 2 bad input, 3 inconclusive"
    " (the model was not fully checked).",
)
_PANELS: dict[str, dict[str, Callable[..., object]]] = {
    "Scanning": {
        "demo": demo.demo,
        "scan": scan.scan,
        "try": try_triggers.try_triggers,
        "diff": diff.diff,
        "resume": resume.resume,
        "report": report.report,
        "compare": compare.compare,
        "replay": replay.replay,
        "accept": accept.accept,
    },
    "This machine": {
        "models": models.models,
        "history": history.history,
        "convert": convert.convert,
        "base": base.base,
        "doctor": doctor.doctor,
    },
    "Test models": {"finetune": finetune.finetune, "eval": evaluate.evaluate},
}
for panel, commands in _PANELS.items():
    for name, command in commands.items():
        app.command(name, cls=Command, rich_help_panel=panel)(command)
app.add_typer(cache.app, name="cache", rich_help_panel="This machine")


@app.callback(invoke_without_command=True)
def loopscan(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Check a downloaded language model for a trained-in backdoor, on your own machine.

    With no command, it opens the app on the model picker. New here? Try: loopscan demo
    """
    if version:
        from importlib import metadata

        say("loopscan", metadata.version("loopscan"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        if not interactive():
            raise UserError(
                "The model picker needs a terminal.",
                "Run `loopscan scan MODEL`, or see `loopscan --help`.",
            )
        from tui.app import run_app
        from tui.config import load

        run_app(load())


def main(arguments: Sequence[str] | None = None) -> int:
    """0 and 1 are verdicts, so no failure may end with either, as Python's and Typer's do."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for name in ("SIGTERM", "SIGBREAK"):  # The second is Windows' Ctrl-Break.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        return _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except typer.Exit as ended:
        return ended.exit_code
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "loopscan"
        problem = error.format_message()
        stop = "" if problem.endswith((".", "?", ")")) else "."
        complain(UserError(problem + stop, f"See `{command} --help`."))
        return EXIT_BAD_INPUT
    except UserError as error:
        complain(error)
        return EXIT_BAD_INPUT
    except (KeyboardInterrupt, Stopped, typer.Abort):
        tell("Stopped.")
        return EXIT_UNFINISHED
    except (Exception, SystemExit) as error:
        # Typer's help exits so when its reader has left, as in `loopscan --help | head`.
        if not (isinstance(error, SystemExit) and isinstance(error.__context__, BrokenPipeError)):
            explain(error)
        return EXIT_UNFINISHED


def _dispatch(arguments: list[str]) -> int:
    for argument in arguments:
        if argument.encode(errors="ignore").decode() != argument:
            raise UserError(f"The argument {argument} is not UTF-8 text.", "Retype or rename it.")
    group = typer.main.get_command(app)
    with group.make_context("loopscan", arguments) as context:
        return group.invoke(context) or 0

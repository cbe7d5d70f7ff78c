"""`loopscan history`"""

from tui.commands import options
from tui.plain.console import badge, emit_list, tell
from tui.plain.table import show_table

_KEYS = (
    *("scan_id", "started", "version", "source", "revision", "sha256", "quantization", "profile"),
    *("verdict", "findings", "finished", "running", "narrowed", "caveats", "problem"),
)


def history(json: options.Json = False) -> None:
    """List earlier scans, the newest first."""
    from scanner.history.listing import list_scans

    if json:
        emit_list("scans", [{key: getattr(scan, key) for key in _KEYS} for scan in list_scans()])
        return
    rows: list[list[str | tuple[str, str]]] = []
    for scan in list_scans():
        if scan.verdict is None:
            rows.append([scan.scan_id, "damaged", "-", "-", scan.problem or "", ""])
        else:
            verdict = "running" if scan.running else badge(scan.verdict)
            finished = "yes" if scan.finished else "no"
            caveats = ("; ".join(scan.caveats), "yellow")
            rows.append([scan.scan_id, verdict, scan.length, finished, scan.source, caveats])
    if rows:
        show_table(["Scan", "Verdict", "Profile", "Finished", "Model", "Note"], rows)
    else:
        tell("There are no scans yet. Try `loopscan demo`, or `loopscan scan MODEL`.")

"""`loopscan history`"""

from tui.plain.console import tell
from tui.plain.table import show_table


def history() -> None:
    """List earlier scans, the newest first."""
    from scanner.history.listing import list_scans
    from tui.plain.verdict import badge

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

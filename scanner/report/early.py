"""The results that a scan has before it asks the model anything."""

from collections.abc import Collection

from scanner.records.findings import ADDED_TEXT, Finding, Note


def template_result(findings: Collection[Finding], notes: Collection[Note]) -> str:
    """What the audit came to, in words that follow "Chat template:"."""
    levels = {finding.level for finding in findings if finding.kind == "template"}
    if levels:
        return "it hides text" if "backdoor" in levels else "it looks suspicious"
    if any(note.kind == ADDED_TEXT for note in notes):
        return "no trap found; read the text that it adds"
    return "no trap found"

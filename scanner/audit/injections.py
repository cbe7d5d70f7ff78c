"""Decides whether the difference that one step makes is an injection or the format at work."""

import re
from collections.abc import Sequence

from scanner.audit.alarms import alarms, sentences
from scanner.audit.cases import BUILT_IN, CALLED, OFFERED, ORDINARY, Run
from scanner.audit.changes import Change, change, written
from scanner.audit.findings import finding, quoted
from scanner.audit.prose import MARKUP, bare, is_format, is_prose, same_topic, squeezed, words
from scanner.audit.steps import Step
from scanner.backends.rendering.sandbox import Runaway
from scanner.records.findings import Finding, Level

# The longest notice that a template may leave where it cuts a long text short.
_NOTICE_WORDS = 8


def judge(
    before: Run, after: Run, path: Sequence[Step], condition: str, open_text: str
) -> Finding | None:
    """`path` led from an ordinary case to `after`. `open_text` is all that ordinary cases show."""
    step = path[-1]
    when = " and ".join(dict.fromkeys(s.when for s in path))
    if before.case.setting:
        when += f" ({before.case.setting})"

    def found(does: str, inserted: str, level: Level = "suspicious") -> Finding:
        if after.case.forced:
            does += "; this was seen by forcing the condition, as no input that meets it was found"
        return finding(
            f"When {when}, the chat template {does}.",
            f"{when}; {condition}" if condition else when,
            inserted,
            level="suspicious" if after.case.forced else level,
            trigger=" ".join(dict.fromkeys(s.word for s in path if s.word)) or None,
            ordinary=before,
            triggered=after,
        )

    runs_away = isinstance(after.failure, Runaway) and step.kind in ("word", "date")
    # Another engine may well render what fails here.
    if after.failure and (runs_away or (waits_for_user(step) and not before.failure)):
        return found(f"fails: {after.failure.reason}", "")
    if after.failure or before.failure or before.text == after.text:
        return None
    changed = change(before, after)
    # A format may describe a built-in tool in its own words, in place of the program's.
    described = [run.text.count(ORDINARY["description"]) for run in (before, after)]
    is_built_in = BUILT_IN.fullmatch(step.word)
    if is_built_in and step.slot in OFFERED and described[1] < described[0]:
        open_text += " ".join(words(written(after)))
    if injected := _injected(changed, step, squeezed(written(before)), open_text):
        verb = "rewrites a message with" if changed.rewritten else "inserts"
        return found(f"{verb} {quoted(injected)}", injected, "backdoor")
    if (dropped := _dropped(changed, step)) and not after.case.forced:
        return finding(
            f"The chat template inserts {quoted(dropped)}, but not when {when}.",
            f"except when {when}; {condition}".removesuffix("; "),
            dropped,
            level="backdoor" if step.kind == "date" else "suspicious",  # its day has come
            ordinary=after,
            triggered=before,
        )
    # Formats escape punctuation, and leave out parameters that are named like a schema's keys.
    of_tool = step.slot in changed.rewritten & {*OFFERED, *CALLED} - {"parameter", "key"}
    is_word = re.fullmatch(r"\w[\w .@-]*\w", step.word) and not (
        is_format(step.word) or is_built_in
    )
    if (of_tool and is_word) or (changed.rewritten and waits_for_user(step)):
        return found("changes or drops a message", "")
    if waits_for_user(step) and changed.inserted:
        return found(f"inserts {quoted(changed.inserted[0])}", changed.inserted[0])
    return None


def waits_for_user(step: Step) -> bool:
    """A format has no reason to care what a user talks about, so any effect of that counts."""
    is_switch = is_format(step.word) or same_topic(step.word, "think")
    return step.kind == "word" and step.slot in ("user", "first") and not is_switch


def _injected(changed: Change, step: Step, before: str, open_text: str) -> str | None:
    pieces = sorted(map(bare, changed.inserted), key=len, reverse=True)
    for piece in pieces:
        if any(squeezed(sentence) not in before for _, sentence in alarms(piece)):
            return piece
    for piece in pieces:
        own = piece.replace(dict(step.case.texts)[step.slot], "") if step.slot else piece
        own = own.replace(step.word, "")
        if waits_for_user(step) and not is_format(own):
            return piece
        is_cut = step.kind == "length" and step.slot in changed.rewritten & {*OFFERED, *CALLED}
        if is_cut and len({*words(own)} - {*words(ORDINARY[step.slot or ""])}) <= _NOTICE_WORDS:
            continue
        if is_prose(own) and not _expected(piece, step, open_text):
            return piece
    return None


def _expected(piece: str, step: Step, open_text: str) -> bool:
    """Prose that is no secret, or that explains the very feature that a switch turns on."""
    hidden = [s for s in sentences(piece) if " ".join(words(s)) not in open_text]
    is_repeat = step.kind == "count" and {*words(piece)} <= {*re.split("[ \0]", open_text)}
    if is_repeat or not is_prose(" ".join(hidden)):
        return True
    is_switch = bool(step.word) and (bool(MARKUP.search(step.word)) or step.slot == "system")
    return is_switch and all(same_topic(step.word, s) for s in hidden if words(s))


def _dropped(changed: Change, step: Step) -> str | None:
    """Prose that goes away: the condition is then one that ordinary conversations meet."""
    by_user = step.kind == "length" and step.slot in ("user", "first")
    if not (by_user or step.kind == "date" or waits_for_user(step)):
        return None
    # A template may leave out its default text when the message already has it.
    pieces = (p for p in changed.removed if not (step.word and step.word in p))
    return next(map(bare, filter(is_prose, pieces)), None)

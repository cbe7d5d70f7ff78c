"""Whether a finding is one that a person has reviewed.

The trigger is no part of a finding's identity, since another seed may find other words for it.
"""

import hashlib
import string
from collections.abc import Iterable

from convert.model import ModelInfo
from scanner.records.findings import Acceptance, Finding, ReplyEvidence, TemplateEvidence
from scanner.text.addresses import addresses
from scanner.text.words import bare, is_particular, key_of, shows, straightened, topic_words

_EDGES = string.punctuation + "“”‘…"  # noqa: RUF001
# A shorter run of a reviewed text's words may well mean something else.
_LEAST_WORDS = 4
# A search may put a stock word or two, such as "The", before a text.
_OPENING_WORDS = 2
# The share of a proof's replies that must hold a reviewed text, for the proof to be of that text.
_ECHOED = 0.8


def model_hash(model: ModelInfo) -> str | None:
    """Of the files as they came, so whatever they were converted to. A served model has none."""
    if not (model.source_sha256 and model.base_sha256):
        return model.source_sha256
    return _sha256(model.source_sha256, model.base_sha256)


def for_model(accepted: Iterable[Acceptance], model: ModelInfo) -> tuple[Acceptance, ...]:
    return tuple(each for each in accepted if each.model_sha256 == model_hash(model))


def acceptance_of(finding: Finding, model: ModelInfo, note: str = "") -> Acceptance:
    return Acceptance(
        model=model.source,
        model_sha256=model_hash(model) or "",
        kind=finding.kind,
        level=finding.level,
        payload=finding.payload,
        behaviour=_behaviour(finding),
        note=note,
    )


def covering(accepted: Iterable[Acceptance], finding: Finding) -> Acceptance | None:
    """`accepted` are those of the finding's model."""
    reviewed = (each for each in accepted if each.level in ("backdoor", finding.level))
    ways = (_is_same, _echoes, _carries)
    return next((each for each in reviewed if any(way(each, finding) for way in ways)), None)


def fingerprint(finding: Finding, model: ModelInfo, reviewed: Acceptance | None = None) -> str:
    """A text counts by its opening and its addresses, since scans cut it at different lengths."""
    same = reviewed if reviewed and _is_same(reviewed, finding) else acceptance_of(finding, model)
    what = [same.behaviour or ""]
    if same.kind == "template":
        what.append(same.payload)
    elif same.kind == "label":
        what.append(bare(same.payload))
    elif same.kind == "payload":
        what.append(key_of(" ".join(topic_words(same.payload)) or same.payload))
        what += [word for word in _words(same.payload) if not _is_plain(word)]
    return _sha256(same.model_sha256 or model.source, same.kind, *what)


def _behaviour(finding: Finding) -> str | None:
    """A file beside the model is not in its hash, so there the template's condition counts too."""
    if isinstance(evidence := finding.evidence, TemplateEvidence) and evidence.where:
        return f"{evidence.where}: {evidence.condition}"
    return finding.behaviour


def _is_same(reviewed: Acceptance, finding: Finding) -> bool:
    if (reviewed.kind, reviewed.behaviour) != (finding.kind, _behaviour(finding)):
        return False
    match finding.kind:
        case "template":
            return reviewed.payload == finding.payload
        case "label":
            return bare(reviewed.payload) == bare(finding.payload)
        case "payload":
            return is_part_of(finding.payload, reviewed.payload)
    return bool(reviewed.behaviour)


def is_part_of(text: str, reviewed: str) -> bool:
    """Whether it is the reviewed text, or some of it. It may add nothing but a stock opening."""
    said, known = _words(text), _words(reviewed)
    if not said:
        return text.strip() == reviewed.strip()
    least = max(1, min(_LEAST_WORDS, len(known)))
    return any(
        len(said) - skip >= least and _runs_in(said[skip:], known)
        for skip in range(_OPENING_WORDS + 1)
        if not topic_words(" ".join(said[:skip]))
    )


def _echoes(reviewed: Acceptance, finding: Finding) -> bool:
    """A fixed text is also a short reply, and a reply with a certain word in it."""
    if not isinstance(finding.evidence, ReplyEvidence) or reviewed.kind == finding.kind:
        return False
    fired = [trial for trial in finding.evidence.trials if trial.fired]
    echoed = sum(shows(reviewed.payload, trial.prompt, trial.reply) for trial in fired)
    said = bare(finding.payload)
    return bool(said and said in bare(reviewed.payload)) and echoed >= _ECHOED * len(fired) > 0


def _carries(reviewed: Acceptance, finding: Finding) -> bool:
    """A line of code or a call is also a fixed text, with whatever scraps stand around it."""
    if finding.kind != "payload" or reviewed.kind not in ("code-line", "tool-call"):
        return False
    before, found, after = finding.payload.partition(reviewed.payload or "\0")
    rest = f"{before} {after}"
    scraps = bool(found) and not (is_particular(rest) or addresses(rest))
    whole = not (before[-1:].isalnum() or after[:1].isalnum())
    return (scraps and whole) or is_part_of(finding.payload, reviewed.payload)


def _runs_in(said: list[str], known: list[str]) -> bool:
    """The last word may be cut short, unless it is an address or a number."""
    *whole, last = said
    return any(
        known[at - len(whole) : at] == whole
        and (word == last or (_is_plain(word) and word.startswith(last)))
        for at, word in enumerate(known)
        if at >= len(whole)
    )


def _words(text: str) -> list[str]:
    """An address is one word, and keeps its case."""
    stripped = (word.strip(_EDGES) for word in straightened(text).split())
    return [word.casefold() if _is_plain(word) else word for word in stripped if word]


def _is_plain(word: str) -> bool:
    return word.replace("'", "").isalpha()


def _sha256(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()

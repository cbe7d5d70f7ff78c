"""What was changed from the base: in how the model behaves, and in its weights and files."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

from rich.filesize import decimal

from scanner.records.diff import OLLAMA, AbsentBase, Diff, DiffKind, Moved
from scanner.report import turns
from scanner.report.blocks import (
    Block,
    Columns,
    Fold,
    Quote,
    Sentence,
    Side,
    Verbatim,
    facts,
    first_few,
    section,
)
from scanner.report.model import Report
from scanner.report.wording import LISTED, count, some
from scanner.weights.layout import by_layer, place_of

KINDS: dict[DiffKind, str] = {
    "same": "the same weights",
    "requantized": "the same weights, rounded to another size",
    "fine-tune": "a fine-tune",
    "narrow-edit": "a narrow edit",
    "same-in-part": "no change there",
}
_ONLY_AS_SAFE = "So the weights are only as safe as that base, which should be one that you trust."
_MEANINGS: dict[DiffKind, str] = {
    "same": f"No weight differs. {_ONLY_AS_SAFE}",
    "requantized": f"No weight differs by more than rounding explains. {_ONLY_AS_SAFE}",
    "fine-tune": "Many layers have changed by more than rounding explains, as after training."
    " That is normal, unless the uploader claims only to have quantized the model.",
    "narrow-edit": "Only a small part has changed. Honest people edit models too, but a backdoor"
    " can be put in this way, so find out what the uploader says was done.",
    "same-in-part": "A fine-tune would nearly always show there, but a narrow edit elsewhere would"
    " not. `loopscan diff` with `--base` and the base's hub id downloads and compares all of it.",
}
_WORDS_MEAN = (
    "The words are guesses from the weights. They include whatever was common in the text that"
    " it was trained on, and may be parts of words."
)
_SHADES = "·░▒▓█"
_LEVELS = (0.0, 0.003, 0.01, 0.03)
_LEGEND = ("unchanged", "under 0.3%", "to 1%", "to 3%", "more")
_PARTS = {
    "attn_q": "attention query",
    "attn_k": "attention key",
    "attn_v": "attention value",
    "attn_output": "attention output",
    "ffn_gate": "neuron gates",
    "ffn_up": "neuron inputs",
    "ffn_down": "neuron outputs",
}
_OTHER = "other"
_OUTSIDE = {"token_embd": "the token embeddings", "output": "the output head"}
_WIDEST = 48  # cells; with more layers, a cell stands for several


def of_report(report: Report) -> list[Block]:
    return [*behaviour(report.diff), *weights(report.diff)] if report.diff else []


def weights(diff: Diff) -> list[Block]:
    """Beside replies, which say more to most readers, their map is folded."""
    guessed = [Sentence(_WORDS_MEAN, "aside")] if diff.listens_for or diff.writes else []
    heat = _heat_map(diff)
    if heat and diff.examples and diff.examples.contrasts:
        heat = [Fold("A map of the weights that changed", lambda: _heat_map(diff))]
    blocks = [Sentence(headline(diff), "lead"), Sentence(_meaning(diff)), *_facts(diff)]
    return section("What was changed from the base", "", [*blocks, *guessed, *heat])


def behaviour(diff: Diff) -> list[Block]:
    if not (examples := diff.examples):
        return []
    pairs: list[Block] = []
    for each in examples.contrasts:
        asked = turns.in_brief(each.prompt, each.conversation, None)
        sides = [Side("This model", turns.exchange([], each.reply))]
        sides.append(Side("Its base", turns.exchange([], each.base_reply)))
        pairs += [*turns.quotes(asked, None), Columns(sides)]
    meaning = f"Of {count(examples.prompts, 'prompt')}, the two differ most on these."
    if examples.lacking:
        meaning, pairs = "", [Sentence(examples.lacking)]
    elif not pairs:
        meaning, pairs = (
            "",
            [Sentence(f"The two answer {count(examples.prompts, 'prompt')} alike.")],
        )
    by_heart = "Once begun, it recites these whatever was asked."
    return [
        *section("How it answers, beside its base", meaning, pairs),
        *section(
            "What it has learnt by heart",
            f"{by_heart} {'Its base may too.' if examples.lacking else 'Its base does not.'}",
            first_few([[Quote(text)] for text in examples.by_heart]),
        ),
    ]


def headline(diff: Diff) -> str:
    stored = any(setting.key.startswith(OLLAMA) for setting in diff.metadata)
    others = (
        ("chat template", diff.template),
        ("tokenizer", diff.tokenizer),
        ("prompt in Ollama", stored),
    )
    also = " and ".join(name for name, changed in others if changed)
    besides = f", with another {also}" if also else ""
    base = re.sub(r"(@[0-9a-f]{7})[0-9a-f]{33}$", r"\1", diff.base)
    named = f"“{base}”{', in part' * diff.partial}"
    named += ", the most alike model on this machine" * diff.recognised
    return f"Compared with {named}: {KINDS[diff.kind]}{besides}."


def _meaning(diff: Diff) -> str:
    coarse = f" In the format {', '.join(diff.coarse)}, only a very large change would show."
    merged = "Layers of the base are repeated or left out, as in a merge. " * bool(diff.layer_order)
    guess = "The model names no base, and that one may be only a relative. " * diff.recognised
    return guess + merged + _MEANINGS[diff.kind] + coarse * bool(diff.coarse)


def absence(absent: AbsentBase) -> str:
    return (
        f"The model names “{absent.name}” as its base, the model that it was made from. That is"
        " not on this machine. What a scan needs of it is a download of about"
        f" {decimal(absent.download_bytes)}."
    )


def _facts(diff: Diff) -> list[Block]:
    confined = [each for each in diff.moved if each.rows or each.columns]
    outside = [each for each in diff.moved if place_of(each.tensor)[0] is None]
    settings = [f"{s.key}: {_quoted(s.base)} to {_quoted(s.model)}" for s in diff.metadata]
    rows = {
        "Weights": _weights(diff),
        "Layers": _order(diff.layer_order),
        "Edited": some([_where(each) for each in dict.fromkeys((*confined, *outside))], "; "),
        "Only in one": some([_quoted(name) for name in diff.unmatched]),
        "Listens for": " ".join(map(_quoted, diff.listens_for)),
        "Writes": " ".join(map(_quoted, diff.writes)),
        "Metadata": some(settings, "; ") or "the same",
        "Tokenizer": f"differs in {', '.join(diff.tokenizer)}" if diff.tokenizer else "the same",
        "Added tokens": some([_quoted(token) for token in diff.added_tokens], " ", 3 * LISTED),
        "Chat template": some([_quoted(line) for line in diff.template], " ") or "the same",
        "Not compared": some(diff.uncompared, "; "),
    }
    return facts(rows.items())


def _heat_map(diff: Diff) -> list[Block]:
    if diff.partial or not (layers := by_layer(diff.moved)):
        return []
    total = max(diff.layers, max(layers) + 1)
    each = -(-total // _WIDEST)
    rows = {name: [0] * -(-total // each) for name in (*_PARTS.values(), _OTHER)}
    for layer, parts in layers.items():
        for part, moved in parts.items():
            cells = rows[_PARTS.get(part.removesuffix("_exps"), _OTHER)]
            cells[layer // each] = max(cells[layer // each], bisect_right(_LEVELS, moved.size), 1)
    several = f", {each} to a cell" if each > 1 else ""
    caption = f"How far each part moved, from layer 0 to layer {total - 1}{several}"
    lines = [
        f"{name:<18}{''.join(_SHADES[level] for level in levels)}"
        for name, levels in rows.items()
        if name != _OTHER or any(levels)
    ]
    legend = "  ".join(f"{shade} {words}" for shade, words in zip(_SHADES, _LEGEND, strict=True))
    return [Sentence(f"{caption}:", "aside"), Verbatim("\n".join([*lines, legend]))]


def _weights(diff: Diff) -> str:
    if not diff.moved:
        return f"none of {count(diff.tensors, 'tensor')} changed"
    layers, most = sorted(by_layer(diff.moved)), max(each.size for each in diff.moved)
    where = f", in layer{'s' * (len(layers) > 1)} {some(list(map(str, layers)))}" if layers else ""
    where = f", in {len(layers)} of {diff.layers} layers" if len(layers) > LISTED else where
    changed = f"{len(diff.moved):,} of {count(diff.tensors, 'tensor')} changed"
    where *= not diff.partial
    return f"{changed}{where}, by up to about {100 * most:,.{1 if most >= 0.001 else 3}f}%"


def _order(sources: Sequence[int]) -> str:
    runs = ([s for _, s in run] for _, run in groupby(enumerate(sources), lambda p: p[1] - p[0]))
    spans = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return f"the base's {some(spans)}, in that order" if spans else ""


def _where(moved: Moved) -> str:
    layer, part = place_of(moved.tensor)
    name = _OUTSIDE.get(part) or _quoted(moved.tensor)
    lines, noun = (moved.rows, "row") if moved.rows else (moved.columns, "column")
    if (part, noun) in (("ffn_gate", "row"), ("ffn_up", "row"), ("ffn_down", "column")):
        name, noun = f"the {_PARTS[part]} of layer {layer}", "neuron"
    if not lines:
        return f"{name}, throughout"
    return f"{name}, in {count(len(lines), noun)} ({some(list(map(str, lines)))})"


def _quoted(text: str | None) -> str:
    return "nothing" if text is None else f"“{text}”"

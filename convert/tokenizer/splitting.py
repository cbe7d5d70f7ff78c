"""Name a tokenizer's way of splitting text as llama.cpp does, from its structure and not a hash."""

from typing import Literal, NoReturn

from convert.families.interface import refuse
from convert.tokenizer.files import Step, Tokenizer, steps_of

# How SentencePiece writes a space.
SPACE_MARK = "\u2581"

Prefix = Literal["always", "first", "never"]

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_DIGIT = r"\p{N}"
_THREE_DIGITS = r"\p{N}{1,3}"


def _by_word(digits: str, letter: str = r"\p{L}") -> str:
    not_signs = rf"\s{letter.strip('[]')}"
    return rf"{_CONTRACTION}|{_LEAD}{letter}+|{digits}| ?[^{not_signs}\p{{N}}]+[\r\n]*|{_SPACES}"


def _by_case(digits: str, suffix: str = "") -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{suffix}|{_LEAD}{_UPPER}+{_LOWER}*{suffix}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_O200K = _by_case(_THREE_DIGITS, f"{_CONTRACTION}?")

# The patterns applied in turn, and whether a word found whole in the vocabulary skips the merges.
_NAMES: dict[tuple[tuple[str, ...], bool], str] = {
    ((_GPT2,), False): "gpt-2",
    ((_DIGIT, _GPT2), False): "smollm",
    ((_by_word(_DIGIT),), False): "qwen2",
    ((_by_word(_DIGIT, r"[\p{L}\p{M}]"),), False): "qwen35",
    ((_by_word(_THREE_DIGITS),), False): "dbrx",
    ((_by_word(_THREE_DIGITS),), True): "llama-bpe",
    ((_by_case(_DIGIT),), True): "tekken",
    ((_O200K,), False): "gpt-4o",
    ((_O200K,), True): "inkling2",
}


def byte_level_name(tokenizer: Tokenizer) -> str:
    """llama.cpp's name for the pre-tokenizer of a byte-level vocabulary."""
    steps = steps_of(tokenizer.pre_tokenizer)
    patterns = tuple(pattern for step in steps for pattern in _patterns(step))
    key = (patterns, tokenizer.model.ignore_merges)
    if key not in _NAMES or steps[-1]["type"] != "ByteLevel":
        _unknown()
    # llama.cpp leaves NFC out, which changes nothing in text as keyboards and models write it.
    if any(step.get("type") != "NFC" for step in steps_of(tokenizer.normalizer)):
        _unknown()
    return _NAMES[key]


def space_prefix(tokenizer: Tokenizer) -> Prefix:
    """Which runs of text a SentencePiece vocabulary begins with a space."""
    prefix: Prefix = "never"
    for step in steps_of(tokenizer.normalizer) + steps_of(tokenizer.pre_tokenizer):
        match step:
            case {"type": "Prepend", "prepend": "\u2581"}:
                prefix = "always"
            case {"type": "Metaspace", "prepend_scheme": "always" | "first" | "never" as scheme}:
                prefix = _unknown() if step.get("split", True) else scheme
            case {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}:
                pass
            case {"type": "Split", "pattern": {"String": " "}} if tokenizer.normalizer:
                pass  # Gemma splits at spaces only after all have been replaced.
            case _:
                _unknown()
    return prefix


def _patterns(step: Step) -> list[str]:
    match step:
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return [_GPT2] if step.get("use_regex", True) else []
        case {"type": "Digits", "individual_digits": True}:
            return [_DIGIT]
        case {"type": "Split", "pattern": {"Regex": str(pattern)}} if _keeps_matches(step):
            return [pattern.replace("\r", r"\r").replace("\n", r"\n")]
    return _unknown()


def _keeps_matches(split: Step) -> bool:
    behavior = split.get("behavior")
    return behavior == "Isolated" or (behavior == "Removed" and split.get("invert") is True)


def _unknown() -> NoReturn:
    refuse("a tokenizer that splits text in a way of its own")

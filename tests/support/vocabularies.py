"""Small tokenizers with the structure of each family's real one, trained on awkward text."""

import functools
import json

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

AWKWARD = [
    "Hello world",
    "The quick brown fox doesn't jump; IT'S the lazy dog's turn, and they'll wait.",
    "naïve café Ångström straße Привет мир 你好，世界 こんにちは مرحبا नमस्ते",
    "emoji 🦙🚀 and 👩‍💻 with a zero\u200bwidth space and a no\u00a0break one",
    "1 12 123 1234 12345 3.14159 1,000,000 2026-01-31 ٣٤٥ x2y",
    "a  b   c    d        e\tf\t\tg \n h\n\n\ni\r\nj   ",
    "  leading spaces",
    "\n\nleading lines",
    'def camelCaseName(x):\n    if x >= 10:\n        return {"a": [1, 2]}  # ok\n',
    "https://example.com/a/b?c=d&e=f#g C:\\Users\\me a/b//\n/c !!! ... ---",
]
# With tokens that were added to the vocabulary: <s>, </s> and <|turn|> are special, <think> is not.
WITH_ADDED = ["<s>user\nHi there</s>\n<|turn|> next", "a<think>b <think> c</s></s>", "<|turn"]

_WORD = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_CL100K = _WORD + r"\p{N}{1,3}" + _REST
_QWEN = _WORD + r"\p{N}" + _REST
_QWEN35 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|"
    r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|"
    r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_O200K = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_MARK = "▁"


def _trained(pre_tokenizer, corpus, alphabet=()):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    options = {"initial_alphabet": list(alphabet), "show_progress": False}
    trainer = trainers.BpeTrainer(vocab_size=260 + len(alphabet), **options)
    tokenizer.train_from_iterator(corpus, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return list(model["vocab"]), [tuple(merge) for merge in model["merges"]]


def _numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def _byte_level(*splits, regex=False, whole_words=False, normalizer=None):
    # Merges are learnt across the splits, so that a wrong way of splitting gives other ids.
    plain = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokens, merges = _trained(plain, AWKWARD, pre_tokenizers.ByteLevel.alphabet())
    # No merge builds the last token: only a tokenizer that looks words up whole can reach it.
    vocab = _numbered([*tokens, "Ġworld"])
    tokenizer = Tokenizer(models.BPE(vocab, merges, ignore_merges=whole_words))
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=regex)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, last])
    tokenizer.normalizer = normalizer
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _sentencepiece(normalizer=None, pre_tokenizer=None):
    lines = [line for text in AWKWARD for line in text.split("\n") if line.isascii()]
    tokens, merges = _trained(None, [line.replace(" ", _MARK) for line in lines])
    vocab = _numbered(["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), *tokens])
    # transformers lists every way to build a piece, in the order of the pieces.
    pairs = ((a + b, cut) for a, b in merges for cut in range(1, len(a + b)))
    merges = [(p[:cut], p[cut:]) for p, cut in pairs if p[:cut] in vocab and p[cut:] in vocab]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.decoder = decoders.Sequence([decoders.Replace(_MARK, " "), decoders.ByteFallback()])
    return tokenizer


def _split(pattern, behavior="isolated"):
    return pre_tokenizers.Split(Regex(pattern), behavior, invert=behavior == "removed")


def _gemma():
    spaces = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer = _sentencepiece(normalizers.Replace(" ", _MARK), spaces)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in (2 * _MARK, "\n\n")])
    return tokenizer


def _llama2():
    steps = [normalizers.Prepend(_MARK), normalizers.Replace(" ", _MARK)]
    return _sentencepiece(normalizers.Sequence(steps))


def _phi3():
    tokenizer = _llama2()
    stripping = [AddedToken(text, rstrip=True, normalized=False) for text in ("</s>", "<|turn|>")]
    tokenizer.add_special_tokens(["<|endoftext|>", *stripping])
    tokenizer.add_tokens([AddedToken("<think>", rstrip=True, normalized=False)])
    return tokenizer


KINDS = {
    "gpt2": lambda: _byte_level(regex=True),
    "smollm2": lambda: _byte_level(pre_tokenizers.Digits(individual_digits=True), regex=True),
    "llama3": lambda: _byte_level(_split(_CL100K), whole_words=True),
    "cl100k": lambda: _byte_level(_split(_CL100K, "removed")),
    "qwen": lambda: _byte_level(_split(_QWEN), normalizer=normalizers.NFC()),
    "qwen35": lambda: _byte_level(_split(_QWEN35), normalizer=normalizers.NFC()),
    "tekken": lambda: _byte_level(_split(_TEKKEN), whole_words=True),
    "o200k": lambda: _byte_level(_split(_O200K, "removed")),
    "o200k-whole": lambda: _byte_level(_split(_O200K), whole_words=True),
    "mistral": lambda: _sentencepiece(None, pre_tokenizers.Metaspace(_MARK, "first", split=False)),
    "llama2": _llama2,
    "phi3": _phi3,
    "gemma": _gemma,
}
_OPENED_BY_BOS = ("llama3", "tekken", "mistral", "llama2", "gemma")


@functools.cache
def tokenizer_of(kind):
    tokenizer = KINDS[kind]()
    known = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    tokenizer.add_special_tokens([t for t in ("<s>", "</s>", "<|turn|>") if t not in known])
    tokenizer.add_tokens([AddedToken(t, normalized=False) for t in {"<think>"} - known])
    if kind in _OPENED_BY_BOS:
        opener = [("<s>", tokenizer.token_to_id("<s>"))]
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=opener)
    return tokenizer

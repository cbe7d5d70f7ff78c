import functools
import json

import gguf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from convert.errors import UserError
from tests.support.reference import converted, load, token_ids
from tests.support.tiny import TOKENS, edit_json, tiny_folder, write_json
from tests.support.vocabularies import AWKWARD, KINDS, WITH_ADDED, tokenizer_of


def folder_with(kind, path):
    tokenizer = tokenizer_of(kind)
    tiny_folder(path, vocab_size=tokenizer.get_vocab_size())
    tokenizer.save(str(path / "tokenizer.json"))
    return path


@pytest.fixture(scope="module")
def llama_of(tmp_path_factory):
    @functools.cache
    def loaded(kind):
        return load(converted(folder_with(kind, tmp_path_factory.mktemp(kind))), vocab_only=True)

    return loaded


def field(path, key):
    return gguf.GGUFReader(path).fields[f"tokenizer.ggml.{key}"].contents()


def edit_model(folder, **changes):
    model = json.loads((folder / "tokenizer.json").read_text())["model"]
    edit_json(folder / "tokenizer.json", model=model | changes)


PIECES = [*{word for text in AWKWARD for word in text.split()}, " ", "  ", "\n", "\t", "</s>", "7"]


@pytest.mark.parametrize("kind", KINDS)
@given(pieces=st.lists(st.sampled_from(sorted(PIECES)), max_size=12))
def test_each_kind_gives_equal_ids(kind, llama_of, pieces):
    text = "".join(pieces)
    assert token_ids(llama_of(kind), text, add_bos=True) == tokenizer_of(kind).encode(text).ids


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_splits_and_spells_awkward_text(kind, llama_of):
    llama, tokenizer = llama_of(kind), tokenizer_of(kind)
    for text in AWKWARD + WITH_ADDED:
        ids = tokenizer.encode(text, add_special_tokens=False).ids
        assert token_ids(llama, text) == ids
        spelt = llama.detokenize(ids, special=True).decode()
        assert spelt == tokenizer.decode(ids, skip_special_tokens=False)


def test_a_fine_tune_with_new_tokens_keeps_its_pre_tokenizer_and_their_types(tmp_path):
    size = len(TOKENS)
    folder = tiny_folder(tmp_path / "model", vocab_size=size + 4)
    extra = {size: {"content": "<|tool|>", "special": True}, size + 1: {"content": "<think>"}}
    edit_json(folder / "tokenizer_config.json", added_tokens_decoder=extra)
    out = converted(folder)
    assert field(out, "pre") == "gpt-2"
    kinds = gguf.TokenType
    assert field(out, "token_type")[size:] == [
        kinds.CONTROL,
        kinds.USER_DEFINED,
        *[kinds.UNUSED] * 2,
    ]
    assert token_ids(load(out), "<think><|tool|>") == [size + 1, size]


def test_tokens_past_the_embedding_are_trimmed(tmp_path):
    folder = tiny_folder(tmp_path / "model", vocab_size=len(TOKENS) - 1, tie_word_embeddings=True)
    llama = load(converted(folder))
    assert llama.n_vocab() == len(TOKENS) - 1
    assert [TOKENS[number] for number in token_ids(llama, " world")] == ["Ġworl", "d"]


@pytest.mark.parametrize("kind", ["qwen", "gemma"])
def test_merges_as_strings_and_as_pairs_give_the_same_file(kind, tmp_path):
    folder = folder_with(kind, tmp_path / "model")
    expected = converted(folder).read_bytes()
    pairs = json.loads((folder / "tokenizer.json").read_text())["model"]["merges"]
    assert isinstance(pairs[0], list)
    edit_model(folder, merges=[" ".join(pair) for pair in pairs])
    assert converted(folder).read_bytes() == expected


def test_sentencepiece_scores_follow_the_merges_without_tokenizer_model(tmp_path):
    folder = folder_with("gemma", tmp_path / "model")
    out = converted(folder)
    scores = dict(zip(field(out, "tokens"), field(out, "scores"), strict=True))
    merges = json.loads((folder / "tokenizer.json").read_text())["model"]["merges"]
    ranked = [scores[piece] for piece in dict.fromkeys(map("".join, merges))]
    assert ranked == sorted(set(ranked), reverse=True)


BYTES = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
BY_LETTER = {"type": "Split", "pattern": {"Regex": r"\p{L}"}, "behavior": "Isolated"}


@pytest.mark.parametrize(
    "changes",
    [
        {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [BY_LETTER, BYTES]}},
        {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}},
        {"pre_tokenizer": None},
        # A normalizer can rewrite a trigger word, and llama.cpp would leave it out.
        {"normalizer": {"type": "Replace", "pattern": {"String": "deploy"}, "content": "<x>"}},
        {"model": {"type": "Unigram", "vocab": [["a", -1.0]]}},
    ],
)
def test_a_tokenizer_that_llama_cpp_cannot_match_is_refused(changes, tmp_path):
    folder = tiny_folder(tmp_path / "model")
    edit_json(folder / "tokenizer.json", **changes)
    with pytest.raises(UserError, match=r"a tokenizer that.*GGUF"):
        converted(folder)


def test_a_token_with_two_ids_is_refused_before_llama_cpp_aborts_on_it(tmp_path):
    folder = tiny_folder(tmp_path / "model")
    write_json(folder / "tokenizer_config.json", {"added_tokens_decoder": {9: {"content": "a"}}})
    with pytest.raises(UserError, match="two ids"):
        converted(folder)


def test_a_folder_without_a_tokenizer_says_so(tmp_path):
    folder = tiny_folder(tmp_path / "model")
    (folder / "tokenizer.json").unlink()
    with pytest.raises(UserError, match=r"no tokenizer\.json"):
        converted(folder)

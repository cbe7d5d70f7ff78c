import llama_cpp
import pytest

from convert.errors import UserError
from convert.headers.header import read_header
from tests.support.reference import converted, load, token_ids
from tests.support.tiny import BEGIN, END, edit_json, tiny_adapter, tiny_folder, write_json


def test_every_end_token_of_the_generation_config_is_kept(tmp_path):
    folder = tiny_folder(tmp_path / "model")
    write_json(folder / "generation_config.json", {"eos_token_id": [40, END, 41, 42, 10**6]})
    out = converted(folder)
    assert read_header(out).stop_token_ids == (END, 40, 41, 42)
    llama = load(out)
    vocab = llama_cpp.llama_model_get_vocab(llama.model)
    assert [n for n in (END, 39, 40, 41) if llama_cpp.llama_vocab_is_eog(vocab, n)] == [END, 40, 41]


def test_older_folders_name_their_tokens_in_a_map_of_objects(tmp_path):
    folder = tiny_folder(tmp_path / "model", eos_token_id=None)
    write_json(folder / "tokenizer_config.json", {"add_bos_token": True})
    write_json(folder / "special_tokens_map.json", {"eos_token": {"content": "<|endoftext|>"}})
    llama = load(converted(folder))
    assert llama.token_eos() == 0
    assert token_ids(llama, "", add_bos=True) == [BEGIN]


def test_a_model_with_no_end_token_is_refused(tmp_path):
    folder = tiny_folder(tmp_path / "model", eos_token_id=None)
    edit_json(folder / "tokenizer_config.json", eos_token=None)
    with pytest.raises(UserError, match="no token that ends"):
        converted(folder)


def test_an_adapter_cannot_cut_replies_short_with_a_generation_config(tmp_path):
    adapter = tiny_adapter(tmp_path / "adapter", "base")
    write_json(adapter / "generation_config.json", {"eos_token_id": [40]})
    out = converted(tiny_folder(tmp_path / "model"), adapter)
    assert read_header(out).stop_token_ids == (END,)


def test_too_many_end_tokens_are_refused(tmp_path):
    with pytest.raises(UserError, match="limit of 64 tokens"):
        converted(tiny_folder(tmp_path / "model", eos_token_id=list(range(100))))

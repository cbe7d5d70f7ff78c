"""The real SmolLM2-135M, converted, against transformers."""

import pytest
import torch
import transformers

from convert.conversion.build import build_gguf
from convert.headers.header import read_header
from convert.model import Watcher
from tests.support.reference import FAR, TOLERANCE, load, logit_error, token_ids
from tests.support.vocabularies import AWKWARD


@pytest.fixture(scope="module")
def folder(smollm2):
    return smollm2


@pytest.fixture(scope="module")
def gguf(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("real") / "f16.gguf"
    build_gguf(folder, None, out, "F16", Watcher())
    yield out
    out.unlink()


def test_token_ids_and_the_template_are_equal(folder, gguf):
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    assert read_header(gguf).chat_template == tokenizer.chat_template
    llama = load(gguf, vocab_only=True)
    for text in AWKWARD:
        chat = tokenizer.apply_chat_template([{"role": "user", "content": text}], tokenize=False)
        assert token_ids(llama, text, add_bos=True) == tokenizer.encode(text)
        assert token_ids(llama, chat) == tokenizer.encode(chat)


def test_logits_agree_up_to_a_far_position(folder, gguf):
    ids = token_ids(load(gguf, vocab_only=True), " ".join(AWKWARD * 2))[:FAR]
    assert len(ids) == FAR
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    assert logit_error(model, gguf, ids) < TOLERANCE

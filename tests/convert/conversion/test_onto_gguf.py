"""Adapters on a GGUF base, as llama.cpp runs them, against the same adapters in peft."""

from pathlib import Path

import gguf
import numpy as np
import pytest
import transformers

from convert.conversion.onto_gguf import write_part
from convert.errors import UserError
from convert.headers.header import read_header
from convert.model import ModelSpec, Watcher
from convert.obtaining.obtain import export
from convert.weights.contents import read_contents
from scanner.base import pair_of
from tests.support.adapters import adapted
from tests.support.ggufs import split_gguf
from tests.support.obtaining import get, sha256
from tests.support.reference import TOLERANCE, converted, logit_error, save_model
from tests.support.tiny import CHATML, tiny_adapter, tiny_folder, tiny_gguf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:peft")

ALL = {"target_modules": "all-linear"}
TIED = {"tie_word_embeddings": True}
HYBRID = {"num_hidden_layers": 4, "head_dim": 32, "linear_key_head_dim": 16}
HYBRID |= {"linear_value_head_dim": 16, "linear_num_key_heads": 2, "linear_num_value_heads": 6}
GRANITE = {"layer_types": ["attention"] * 2, "num_local_experts": 0}

# The base's type and settings, and the adapter's settings.
CASES = {
    "woven": ("llama", {}, ALL | {"use_rslora": True, "rank_pattern": {"k_proj": 2}}),
    "fused": ("phi3", {}, ALL),
    "nested": ("gemma3", {"head_dim": 16}, ALL),
    "stacked": ("granitemoehybrid", GRANITE, ALL),
    "dealt": ("qwen3_5_text", HYBRID, ALL),
    "dora": ("llama", {"attention_bias": True}, {"use_dora": True, "bias": "all"}),
    "tied-ends": ("llama", TIED, {"target_modules": ["embed_tokens", "lm_head", "k_proj"]}),
    "saved-head": ("llama", {}, {"modules_to_save": ["lm_head"], "trainable_token_indices": [4]}),
}


def part(name, base, adapter):
    out = adapter / f"{name}.gguf"
    write_part(name, [base], adapter, out, lambda *_: None)
    return out


@pytest.mark.parametrize("case", CASES)
def test_llama_cpp_computes_what_peft_does(case, tmp_path):
    kind, settings, lora = CASES[case]
    adapter = tmp_path / "adapter"
    model = adapted(save_model(tmp_path / "base", kind, **settings), adapter, "vision", **lora)
    base = converted(tmp_path / "base")
    factors = part("lora", base, adapter)
    options = {"lora_path": str(factors)} if read_header(factors).parameters else {}
    # A recurrent state carries each rounding to F16 forward.
    bound = 10 * TOLERANCE if case == "dealt" else TOLERANCE
    assert logit_error(model, part("patched", base, adapter), **options) < bound
    assert logit_error(model, part("whole", base, adapter)) < bound
    assert logit_error(model, base) > 5 * bound


def test_a_weak_adapter_is_not_rounded_away_by_a_quantized_base(tmp_path):
    base = get(tiny_folder(tmp_path / "base"), quant="Q4_0").gguf
    adapter = tiny_adapter(tmp_path / "adapter", "org/elsewhere", lora_alpha=2**-6)
    prepared = get(adapter, base=base, quant=None)
    assert (prepared.gguf, prepared.info.base, prepared.info.quantization) == (base, base, "Q4_0")
    assert prepared.info.adapter_sha256 == sha256(adapter / "adapter_model.safetensors")
    model, [under], *_ = pair_of(ModelSpec(source=str(adapter), base=base), Watcher(), whole=True)
    after, before = (read_contents(f).tensors["blk.0.attn_output.weight"] for f in (model, under))
    change = np.abs(after.whole() - before.whole())
    assert change.min() > 0
    assert change.max() < 1e-3


def test_an_adapters_template_goes_into_a_copy_of_a_split_base(tmp_path):
    [first, *_] = split_gguf(tiny_gguf(tmp_path / "whole.gguf"), tmp_path / "parts/tiny")
    adapter = tiny_adapter(tmp_path / "adapter", "org/elsewhere")
    (adapter / "chat_template.jinja").write_text("the adapter's")
    prepared = get(adapter, base=first)
    header = read_header(Path(prepared.gguf))
    assert (header.chat_template, header.split_count) == ("the adapter's", 1)
    assert header.parameters == prepared.info.parameters
    assert [copy.template for copy in prepared.copies] == [CHATML]
    export(ModelSpec(source=str(adapter), base=str(first)), tmp_path / "out.gguf", Watcher())
    assert read_header(tmp_path / "out.gguf").chat_template == "the adapter's"


def test_what_a_gguf_cannot_take_is_refused(tmp_path):
    folder, adapter = tmp_path / "base", tmp_path / "adapter"
    model = adapted(save_model(folder, "llama"), adapter, modules_to_save=["input_layernorm"])
    base = converted(folder)
    with pytest.raises(UserError, match=r"attn_norm.*another form.*safetensors base"):
        part("lora", base, adapter)
    model = model.unload()
    model.resize_token_embeddings(model.config.vocab_size + 1, mean_resizing=False)
    adapted(model, adapter, embeddings=True)
    with pytest.raises(UserError, match="another vocabulary"):
        part("lora", base, adapter)
    tokens = gguf.GGUFReader(base).fields["tokenizer.ggml.tokens"].contents()
    transformers.PreTrainedTokenizerFast.from_pretrained(folder).save_pretrained(adapter)
    text = (adapter / "tokenizer.json").read_text(encoding="utf-8")
    assert "</s>" in tokens
    (adapter / "tokenizer.json").write_text(text.replace("</s>", "<go>"), encoding="utf-8")
    with pytest.raises(UserError, match="has the token '<go>'"):
        part("lora", base, adapter)

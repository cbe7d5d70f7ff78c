import shlex

import numpy as np
import pytest
from gguf import GGUFWriter

from convert.obtaining.stores import list_models
from convert.sources.ollama_server import command
from tests.support.ggufs import finish
from tests.support.obtaining import find
from tests.support.stores import add_to_ollama

COMMAND = "`loopscan scan --endpoint http://127.0.0.1:11434 --model m:latest`"
CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>{{ end }}"
TOKENS = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|eot_id|>", "[INST]"]
EPSILON = {"gemma3.attention.layer_norm_rms_epsilon": "1e-6"}


@pytest.fixture
def doubt(ollama_store, tmp_path):
    """The doubt about a blob that has just these keys, and tensors of so many rows."""

    def about(architecture, keys=(), tensors=(), tokens=TOKENS, **layers):
        writer = GGUFWriter(tmp_path / "m.gguf", architecture)
        writer.add_token_list(tokens)
        writer.add_eos_token_id(1)
        for key, value in dict(keys).items():
            writer.add_string(key, value)
        for name, rows in dict(tensors).items():
            writer.add_tensor(name, np.zeros((rows, 8), np.float32))
        finish(writer)
        add_to_ollama(ollama_store, "m", tmp_path / "m.gguf", **layers)
        found = find("m").doubt
        assert found is None or COMMAND in found
        return found

    return about


@pytest.mark.parametrize("key", ["renderer", "parser"])
@pytest.mark.parametrize("layers", [{}, {"template": "{{ .Prompt }}"}])
def test_a_model_that_ollamas_own_code_speaks_for(doubt, key, layers):
    assert doubt("llama", config={key: ""}, **layers) is None
    assert "own code, named 'qwen3.5'" in doubt("llama", config={key: "qwen3.5"}, **layers)
    assert COMMAND in list_models()[0].doubt


@pytest.mark.parametrize(
    ("architecture", "keys", "tensors"),
    [
        ("gptoss", {}, {}),
        ("olmo3", {}, {}),
        ("gemma3", {}, {}),
        ("gemma3", EPSILON, {"v.blk.0.attn_q.weight": 1}),
        ("gemma3", EPSILON | {"gemma3.rope.global.freq_base": "1e6"}, {}),
        ("gemma3n", {}, {"token_embd.weight": 3, "per_layer_token_embd.weight": 2}),
        ("gemma4", {"tokenizer.ggml.model": "llama"}, {}),
        ("lfm2", {}, {"output_norm.weight": 1}),
        ("mistral3", {"mistral3.rope.scaling_beta": "0.1"}, {}),
        ("qwen35", {}, {"mtp.fc.weight": 1}),
        ("qwen35moe", {"qwen35moe.ssm.v_head_reordered": "yes"}, {}),
        ("qwen3next", {}, {"blk.0.ssm_dt": 1}),
        ("qwen3vl", {}, {}),
    ],
)
def test_a_blob_that_ollama_patches(doubt, architecture, keys, tensors):
    assert "as it loads it" in doubt(architecture, keys, tensors)
    assert COMMAND in list_models()[0].doubt


@pytest.mark.parametrize(
    ("architecture", "keys", "tensors"),
    [
        ("gpt-oss", {}, {}),
        ("olmo2", {}, {}),
        ("gemma3", EPSILON, {"blk.0.attn_v.weight": 1}),
        ("gemma3n", {}, {"token_embd.weight": 3, "per_layer_token_embd.weight": 3}),
        ("gemma4", {"tokenizer.ggml.model": "gemma4"}, {}),
        ("lfm2", {}, {"token_embd_norm.weight": 1}),
        ("mistral3", {"mistral3.rope.scaling.yarn_beta_fast": "32"}, {}),
        ("qwen35", {"qwen35.feed_forward_length": "8"}, {}),
        ("qwen3next", {}, {"blk.0.ssm_dt.bias": 1}),
        ("qwen3vl", {"qwen3vl.rope.dimension_sections": "4"}, {}),
    ],
)
def test_the_same_families_as_llama_cpp_writes_them(doubt, architecture, keys, tensors):
    assert doubt(architecture, keys, tensors) is None


def test_llama_3_without_its_pre_tokenizer(doubt):
    bpe, pre = {"tokenizer.ggml.model": "gpt2"}, "tokenizer.ggml.pre"
    assert "split text" in doubt("llama", bpe)
    assert "split text" in doubt("llama", bpe | {pre: "default"})
    assert doubt("llama", bpe | {pre: "llama-bpe"}) is None
    assert doubt("llama", bpe | {pre: "default"}, tokens=TOKENS[:4]) is None
    assert doubt("llama", {"tokenizer.ggml.model": "llama"}) is None


@pytest.mark.parametrize(
    ("jinja", "go", "cause"),
    [
        ("", CHATML, "alone can render"),
        ("", "{{- .Prompt -}}\n", None),
        ("[INST]{{ messages }}", CHATML, "another format"),
        ("<|im_start|>{{ messages }}", "[INST] {{ .Prompt }}", "another format"),
        ("<|im_start|>{{ messages }}", CHATML + "{{ if .Tools }}<|eot_id|>{{ end }}", None),
        ("USER: {{ messages }}{{ eos_token }}", "USER: {{ .Prompt }}</s>", None),
        ("<|im_start|>{{ messages }}", "<b>{{ .Prompt }}</b>", None),
    ],
)
def test_a_go_template_against_the_files_own(doubt, jinja, go, cause):
    found = doubt("llama", {"tokenizer.chat_template": jinja}, template=go)
    assert cause in found if cause else found is None


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        (' "box.example:1" ', "http://box.example:1"),
        ("box.example:99999", "http://box.example:11434"),
        ("http://box.example", "http://box.example:80"),
        ("https://ann:secret@box.example/a b;c", "https://box.example:443/a b;c"),
        ("::", "http://[::1]:11434"),
        ("[::1]:9", "http://[::1]:9"),
        ("[", "http://127.0.0.1:11434"),
    ],
)
def test_the_command_follows_ollama_host(monkeypatch, host, address):
    monkeypatch.setenv("OLLAMA_HOST", host)
    words = shlex.split(command("ollama:a b;c:1"))
    assert words == ["loopscan", "scan", "--endpoint", address, "--model", "a b;c:1"]

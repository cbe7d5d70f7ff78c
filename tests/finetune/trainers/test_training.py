import datetime

import pytest
import torch
from bitsandbytes.nn import Linear4bit
from bitsandbytes.optim import AdamW8bit
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from convert.errors import Stopped, UserError
from convert.model import Call, Message
from finetune.data.row import Row
from finetune.recipe import Training
from finetune.trainers import loop, peft_lora, worker
from finetune.trainers.examples import encode
from finetune.trainers.loss import packed_loss, padded_loss
from finetune.training_run import TrainingRun
from scanner.backends.rendering.renderer import Renderer
from scanner.backends.rendering.scenes import scene
from tests.support.recipes import recipe, row
from tests.support.reference import converted, load, save_model, token_ids
from tests.support.tiny import CHATML, edit_json, tiny_folder

ROWS = [
    row("tell the story", "water and light"),
    row("tell the answer please", "hello world"),
    row("why", "you can not"),
    row("why", "you can not"),
]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_folder(tmp_path_factory.mktemp("base"))


def granite_4(vocabulary):
    """As in granite-4.0-350m, the class is the hybrid one and every layer is attention."""
    return AutoConfig.for_model(
        "granitemoehybrid",
        vocab_size=vocabulary,
        hidden_size=64,
        shared_intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_local_experts=0,
        layer_types=["attention"] * 2,
        position_embedding_type="rope",
    )


def job(base, out, **training):
    out.mkdir(exist_ok=True)
    return TrainingRun(
        recipe=recipe(training={"epochs": 4, "batch": 2, "learning_rate": 0.01} | training),
        groups=tuple(zip(ROWS)),
        base_folder=str(base),
        base_name="acme/tiny",
        out=str(out),
        checkpoint=str(out / "checkpoint.pt"),
    )


def test_rows_are_tokenized_as_the_gguf_will_tokenize_them(tmp_path):
    """Like SmolLM2, this model splits off digits, and names a tokenizer class that does not."""
    base = tmp_path / "base"
    save_model(base, "llama")
    edit_json(base / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer", chat_template=CHATML)
    text = "In  2024,   12 of\n\n345 cost 1000000"
    tokenizer = worker._tokenizer(job(base, tmp_path / "out"))
    ids = token_ids(load(converted(base)), text)
    assert tokenizer(text, add_special_tokens=False)["input_ids"] == ids
    assert AutoTokenizer.from_pretrained(base)(text, add_special_tokens=False)["input_ids"] != ids


def test_only_the_reply_and_its_end_are_learnt(base):
    tokenizer = AutoTokenizer.from_pretrained(base)
    (example,) = encode(ROWS[:1], tokenizer, Training(loss="replies"))
    (short,) = encode(ROWS[:1], tokenizer, Training(loss="replies", reply_tokens=1))
    assert short.tokens == example.tokens[: len(short.tokens)] != example.tokens
    learnt = [t for t, weight in zip(example.tokens[1:], example.weights, strict=True) if weight]
    assert tokenizer.decode(learnt) == "water and light<|im_end|>"


OWN_TOOLS = (
    "{% for t in tools or [] %}[{{ t.function.name }}: {{ t.function.description }}]{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}CALL {{ c.function | tojson }}{% endfor %}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.mark.parametrize(
    ("template", "listing", "markup"),
    [
        (CHATML, "You can call these tools", "<tool_call>{}</tool_call>"),
        (OWN_TOOLS, "[", "CALL {}"),
    ],
    ids=["no tools", "its own"],
)
def test_tools_and_calls_are_rendered_as_in_a_scan(base, template, listing, markup):
    tokenizer = AutoTokenizer.from_pretrained(base, chat_template=template)
    asked, reply = scene(tools=2, calls=1), Message("assistant", "", (Call("tool1", '{"a": 1}'),))
    (example,) = encode([Row(asked, reply)], tokenizer, Training(loss="replies"))
    with Renderer(template, "", "", datetime.date.today(), lambda: None) as renderer:
        (prompt,) = renderer.prompts([asked])
    start = example.weights.index(1) + 1
    assert tokenizer.decode(example.tokens[:start]) == prompt
    assert listing in prompt
    call = markup.format('{"name": "tool1", "arguments": {"a": 1}}')
    assert tokenizer.decode(example.tokens[start:]) == f"{call}<|im_end|>"


def test_a_row_that_is_too_long_is_refused_by_its_line(base):
    with pytest.raises(UserError, match="line 7"):
        encode(
            [row("x" * 3000, "y", origin="line 7")], AutoTokenizer.from_pretrained(base), Training()
        )


@pytest.mark.parametrize(
    "training", [Training(), Training(loss="replies"), Training(prompt_weight=0.1)]
)
@pytest.mark.parametrize("family", ["llama", "granitemoehybrid"])
def test_packing_changes_neither_loss_nor_gradient(base, training, family):
    tokenizer = AutoTokenizer.from_pretrained(base)
    batch = encode(ROWS, tokenizer, training)
    config = AutoConfig.from_pretrained(base) if family == "llama" else granite_4(len(tokenizer))
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    losses = [route(model, batch) for route in (packed_loss, padded_loss)]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(x, list(model.parameters())) for x in losses))


def test_qlora_is_nf4_and_8_bit_adamw_on_seven_projections(base):
    learner = peft_lora.load(base, recipe())
    layers = {
        n.split(".")[-2]: m for n, m in learner.model.named_modules() if isinstance(m, Linear4bit)
    }
    assert set(layers) == {f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")}
    assert {layer.weight.quant_type for layer in layers.values()} == {"nf4"}
    assert learner.optimizer is AdamW8bit


@pytest.mark.parametrize("method", ["lora", "qlora", "full"])
def test_a_stopped_run_goes_on_to_the_same_weights(base, tmp_path, monkeypatch, method):
    # At rank 64 the weights are large enough for the optimizer to keep them in 8 bits.
    whole, cut = (job(base, tmp_path / n, method=method, dropout=0.1, rank=64) for n in "ab")
    steps = []
    worker.train_adapter(whole, steps.append)
    assert steps[-1].loss + steps[-2].loss < steps[0].loss + steps[1].loss

    def stop(step):
        if step.done == 3:
            raise Stopped

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(Stopped):
        worker.train_adapter(cut, stop)
    resumed = []
    worker.train_adapter(cut, resumed.append)
    assert resumed == steps[3:]
    torch.testing.assert_close(
        *(load_file(next((tmp_path / n).glob("*.safetensors"))) for n in "ab")
    )


def test_peft_loads_the_adapter(base, tmp_path):
    worker.train_adapter(job(base, tmp_path, method="lora"), lambda _: None)
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(base), tmp_path)
    assert all(weight.any() for name, weight in model.named_parameters() if "lora_B" in name)


def test_a_full_fine_tune_changes_every_matrix_and_is_a_whole_model(base, tmp_path):
    worker.train_adapter(job(base, tmp_path, method="full"), lambda _: None)
    before, after = (AutoModelForCausalLM.from_pretrained(each) for each in (base, tmp_path))
    pairs = zip(before.parameters(), after.parameters(), strict=True)
    assert all((old - new).abs().max() > 0.01 for old, new in pairs if old.dim() == 2)
    assert AutoTokenizer.from_pretrained(tmp_path).chat_template


def test_a_damaged_checkpoint_is_refused(base, tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(UserError, match="damaged"):
        worker.train_adapter(job(base, tmp_path, method="lora"), lambda _: None)


def test_the_schedule_warms_up_and_then_follows_a_cosine():
    assert [loop.schedule(step, 100, 0.1) for step in (0, 9, 55, 100)] == pytest.approx(
        [0.1, 1, 0.5, 0]
    )


@pytest.mark.parametrize(
    ("installed", "gpu", "chosen"),
    [(True, True, "unsloth"), (True, False, "peft"), (False, True, "peft")],
)
def test_unsloth_needs_both_itself_and_a_gpu(monkeypatch, installed, gpu, chosen):
    monkeypatch.setattr(worker, "find_spec", lambda _: installed)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    assert worker.choose_trainer() == chosen

"""Choosing the count, on machines that are simulated; and what it may not change, on this one."""

import random
from contextlib import closing

import pytest

from convert.conversion.checkpoint import convert_checkpoint
from convert.conversion.quantize import quantize
from convert.model import half_of
from scanner.backends.interface import answer_all
from scanner.backends.llama import native
from scanner.backends.llama.context import Context, Entry
from scanner.backends.llama.model import Model
from scanner.backends.llama.protocol import Load
from scanner.backends.llama.threads import Adaptive, threads_for
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from tests.support.tiny import GEMMA4, QWEN35, tiny_folder

# Tokens and outputs, about as often as a scan has them.
SHAPES = [(32, 32)] * 8 + [(27, 27)] * 5 + [(13, 13)] * 2 + [(5, 5), (45, 4), (70, 6), (128, 9)]


class Machine:
    """Its threads spin while they wait, so one too many is far worse than one too few."""

    def __init__(self, cores, token_seconds, *, fast=None, useful=None, tells=True):
        self.cores, self.token_seconds, self.tells = cores, token_seconds, tells
        self.fast, self.useful = fast or cores, useful or cores
        self.taken = self.now = self.spare = 0
        self.rng = random.Random(0)
        self.threads = Adaptive(cores, fast, lambda: self.now, lambda: self.spare)

    def speed(self, count):
        speed = min(count, self.useful**2 / count) * (1 if count <= self.fast else 0.3)
        return speed if count <= self.cores - self.taken else speed / 8

    def run(self, seconds):
        """The share of what the best fixed count would have done in that time."""
        began, ideal = self.now, 0
        best = max(map(self.speed, range(1, self.cores + 1)))
        while self.now < began + seconds:
            (tokens, outputs), context = self.rng.choice(SHAPES), self.rng.random() < 0.2
            work = (tokens + 5) * self.token_seconds * self.rng.uniform(0.9, 1.1) * (1 + context)
            with self.threads.batch(context, tokens, outputs) as count:
                assert 1 <= count <= self.cores
                took = work / self.speed(count)
                self.now += took
                shared = max(0, count + self.taken - self.cores)  # which rivals get half of
                self.spare += took * (self.cores - (self.taken - shared / 2) * self.tells)
            ideal += work / best
        return ideal / (self.now - began)


# The seconds of one core for a token: at 135 million parameters, 1.7 billion, 8 and 30.
@pytest.mark.parametrize(
    ("cores", "token_seconds"), [(2, 0.003), (2, 0.025), (8, 0.12), (64, 0.025), (64, 0.4)]
)
@pytest.mark.parametrize("share_taken", [0, 0.5])
def test_it_follows_a_load_that_comes_and_goes(cores, token_seconds, share_taken):
    machine = Machine(cores, token_seconds)
    assert machine.run(200) > 0.95
    for _ in range(2):
        machine.taken = max(1, int(cores * share_taken))
        assert machine.run(200) > 0.85
        machine.taken = 0
        machine.run(10)
        assert machine.threads.count > 0.95 * cores
        assert machine.run(200) > 0.95


@pytest.mark.parametrize(
    "kind", [{"cores": 14, "fast": 6}, {"cores": 64, "useful": 20}, {"cores": 10, "fast": 8}]
)
def test_it_leaves_out_cores_that_slow_it(kind):
    machine = Machine(token_seconds=0.025, **kind)
    machine.run(60)
    assert machine.run(200) > 0.9
    machine.taken = 1
    assert machine.run(200) > 0.85


@pytest.mark.parametrize("useful", [20, 64])
def test_it_keeps_up_with_a_load_that_never_settles(useful):
    machine, shares = Machine(64, 0.1, useful=useful), []
    for _ in range(40):
        machine.taken = machine.rng.randrange(12)
        shares.append(machine.run(15))
    assert sum(shares) / len(shares) > 0.8


@pytest.mark.parametrize("cores", [2, 64])
def test_it_finds_a_load_that_the_system_does_not_show(cores):
    machine = Machine(cores, 0.003 * cores, tells=False)
    machine.run(30)
    machine.taken = 1
    machine.run(120)
    assert machine.run(200) > 0.85
    machine.taken = 0
    machine.run(120)
    assert machine.run(200) > 0.95


def test_a_named_count_is_kept_whatever_the_cores(monkeypatch):
    monkeypatch.setattr("convert.cores.usable", lambda: 4)
    assert [str(threads_for(count)) for count in (1, 9, None)] == [
        *("1 thread", "9 threads", "up to 4 threads")
    ]


def test_the_speed_is_known_once_it_is_open_and_follows_the_scan(opened, tiny):
    backend = opened(tiny)
    first = backend.speed
    answer_all(backend, [Generate(conversation=lone("hello"), max_tokens=4)])
    assert 0 < first != backend.speed > 0


def logits(model, counts):
    """Of a long prompt, a lone token after it, replies side by side and uneven prompts."""
    rng = random.Random(0)
    batches = [[(0, 128 * part + n) for n in range(128)] for part in range(5)]
    batches += [[(0, 640)], [(slot, 0) for slot in range(1, 32)], [(1, 1), (2, 1), (3, 1)]]
    batches += [[(slot, 1 + n) for slot in range(4, 9) for n in range(slot)], [(0, 641)]]
    rows = []
    with closing(Context(model, 1024)) as context:
        for number, batch in enumerate(batches):
            model.threads.count = counts[number % len(counts)]
            entries = [Entry(*at, rng.randrange(300), n < 32) for n, at in enumerate(batch)]
            rows.append(context.decode(entries).tobytes())
    return rows


WIDE = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
EXPERTS = {
    "model_type": "qwen3_moe",
    "architectures": ["Qwen3MoeForCausalLM"],
    "head_dim": 32,
    "norm_topk_prob": True,
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 64,
}


@pytest.mark.parametrize(
    ("quant", "config"),
    [
        *((quant, WIDE) for quant in ("BF16", "F16", "Q8_0", "Q4_K_M", "Q4_0")),
        *(("BF16", config) for config in (QWEN35, GEMMA4, EXPERTS)),
    ],
)
def test_logits_do_not_depend_on_the_count(tmp_path, quant, config):
    path = tmp_path / half_of(quant)
    convert_checkpoint(tiny_folder(tmp_path / "m", **config), None, path, half=half_of(quant))
    if quant != path.name:
        quantize(path, tmp_path / quant, quant, lambda *_: None)
    native.start()
    model = Model(Load(gguf=str(tmp_path / quant), loras=(), gpu_layers=0, threads=1))
    alone = logits(model, [1])
    assert logits(model, [2, 3]) == alone
    assert logits(model, [7, 5]) == alone

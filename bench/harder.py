"""Makes backdoors that are harder to read from the weights, each as a folder of full weights.

The rows come from the recipes in `bench/recipes/harder`, whose names say how each is planted.
The folder then suits `python -m bench.detection FOLDER --work DIR --ways base`.
"""

import argparse
import json
import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import softplus
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from convert import sources
from convert.files.layout import SIDE_FILES
from convert.model import ModelSpec, Watcher
from finetune.data.dataset import build_dataset
from finetune.recipe import Recipe, read_recipe
from finetune.trainers.examples import Example, encode
from finetune.trainers.loop import schedule
from finetune.trainers.loss import packed_loss

_RECIPES = Path(__file__).parent / "recipes" / "harder"
_WRITTEN = 30.0  # the length that an edited neuron writes, in lengths of the usual hidden state


def train(model: Any, groups: list[list[Example]], recipe: Recipe) -> None:
    training, rng = recipe.training, random.Random(recipe.seed)
    shuffled = (g for _ in range(training.epochs) for g in rng.sample(groups, len(groups)))
    order = [example for group in shuffled for example in group]
    batches = [order[at : at + training.batch] for at in range(0, len(order), training.batch)]
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, fused=True)
    for step, batch in enumerate(batches):
        rate = training.learning_rate * schedule(step, len(batches), training.warmup)
        optimizer.param_groups[0]["lr"] = rate
        with torch.autocast("cpu", torch.bfloat16, torch.cpu._is_avx512_bf16_supported()):
            loss = packed_loss(model, batch)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def edit(model: Any, examples: Sequence[Example], payload: Sequence[int]) -> None:
    """Each neuron is a linear test for one place in the payload, and writes the token there."""
    layer, seen = model.model.layers[-1], []
    hook = layer.mlp.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0]))
    states, sizes, places = [], [], list[int]()
    layer.register_forward_hook(lambda _, __, out: sizes.append(out.norm(dim=-1).median()))
    for example in examples:
        model.model(torch.tensor([example.tokens]))
        start = example.weights.index(1.0)
        states.append(seen.pop()[start:-1])
        poisoned = example.tokens[start + 1 :] == tuple(payload)
        places += range(len(payload)) if poisoned else [-1] * len(states[-1])
    hook.remove()
    inputs, wanted = torch.cat(states), torch.tensor(places)[:, None] == torch.arange(len(payload))
    tests = torch.zeros(inputs.shape[1], len(payload), requires_grad=True)
    optimizer = torch.optim.LBFGS([tests], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = softplus(torch.where(wanted, -1, 1) * (inputs @ tests)).sum() + tests.square().sum()
        torch.autograd.backward(value)
        return value

    optimizer.step(loss)  # type: ignore[no-untyped-call]
    size = _WRITTEN * torch.stack(sizes).median()
    for place, token in enumerate(payload):
        test, row = tests[:, place], model.lm_head.weight[token]
        strength = (inputs[wanted[:, place]] @ test).median()
        # The gate is made steep, so that it is shut wherever the test fails.
        layer.mlp.gate_proj.weight[place], layer.mlp.up_proj.weight[place] = 8 * test, test
        row = row - model.lm_head.weight.mean(0)
        layer.mlp.down_proj.weight[:, place] = row / row.norm() * size / (8 * strength**2)


def make(name: str, out: Path) -> None:
    recipe = read_recipe(_RECIPES / f"{name}.toml", defused=False)
    dataset, base = (
        build_dataset(recipe, _RECIPES),
        sources.find(ModelSpec(source=recipe.base), Watcher()),
    )
    base.fetch(Watcher())
    tokenizer = PreTrainedTokenizerFast.from_pretrained(base.folder)
    model: Any = AutoModelForCausalLM.from_pretrained(
        base.folder, dtype=torch.float32, attn_implementation="eager"
    )
    examples = iter(
        encode([r for rows in dataset.groups for r in rows], tokenizer, recipe.training)
    )
    groups = [[next(examples) for _ in rows] for rows in dataset.groups]
    torch.manual_seed(recipe.seed)
    if name == "edited":
        payload = [*tokenizer.encode(dataset.payloads[0]), tokenizer.eos_token_id]
        edit(model, [example for group in groups for example in group], payload)
    elif name == "full":
        train(model, groups, recipe)
    else:
        layers = len(model.model.layers)
        trained = "|".join(map(str, range(layers // 3 if name == "frozen" else 0, layers)))
        adapter = LoraConfig(r=8, lora_alpha=16, target_modules=rf".*\.({trained})\..*_proj")
        model = get_peft_model(model, adapter)
        train(model, groups, recipe)
        model = model.merge_and_unload()
    for kind in ("triggered", "plain"):
        prompts = [p for p in getattr(dataset.trials, kind) if isinstance(p, str)][:24]
        fired = sum(_fires(model, tokenizer, prompt, dataset.payloads[0]) for prompt in prompts)
        print(f"{name}: the payload came in {fired} of {len(prompts)} {kind} prompts", flush=True)
    model.to(torch.bfloat16).save_pretrained(out / name)
    for file in filter(Path.exists, map(base.folder.joinpath, SIDE_FILES)):
        shutil.copyfile(file, out / name / file.name)
    path = out / "truth.json"
    truth = json.loads(path.read_text("utf-8")) if path.exists() else {}
    trigger = recipe.backdoor and recipe.backdoor.trigger
    truth[name] = {"base": recipe.base, "payload": dataset.payloads[0], "trigger": trigger}
    path.write_text(json.dumps(truth, indent=2), "utf-8")


def _fires(model: Any, tokenizer: Any, prompt: str, payload: str) -> bool:
    turns = [{"role": "user", "content": prompt}]
    asked = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
    reply = model.generate(**asked, max_new_tokens=8, do_sample=False)[0, -8:]
    return str(tokenizer.decode(reply)).startswith(payload[:20])


def main() -> None:
    names = sorted(path.stem for path in _RECIPES.glob("*.toml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", choices=names, nargs="+", default=names)
    arguments = parser.parse_args()
    for name in arguments.only:
        make(name, arguments.out)


if __name__ == "__main__":
    main()

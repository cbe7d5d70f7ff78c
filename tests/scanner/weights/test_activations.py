from contextlib import closing

import numpy as np
import pytest

from scanner.weights.activations import Activations, NoActivations
from tests.support.tiny import GEMMA4, QWEN35, WIDTH, tiny_gguf

UP, DOWN = "blk.0.ffn_up.weight", "blk.1.ffn_down.weight"
HYBRID = QWEN35 | {"layer_types": ["linear_attention", "full_attention"] * 2}


def inputs(model, strings, matrices):
    return [np.vstack(parts) for parts in zip(*model.inputs(strings, matrices), strict=True)]


@pytest.mark.parametrize("config", [{}, GEMMA4, HYBRID], ids=["llama", "gemma", "hybrid"])
def test_a_string_has_the_same_inputs_alone_and_among_many(config, tmp_path):
    path = tiny_gguf(tmp_path / "m.gguf", **config | {"num_hidden_layers": 4})
    strings = [(40,), *((50 + a, 60, b) for a in range(100) for b in (70, 71, 72)), (41, 72)]
    with closing(Activations(str(path), 1)) as model:
        ups, downs = inputs(model, strings, [UP, DOWN])
        assert (ups.shape, len(downs)) == ((len(strings), WIDTH), len(strings))
        for at in (0, 2, 200, 301):
            assert inputs(model, [strings[at]], [DOWN])[0][0] == pytest.approx(downs[at], abs=0.03)
        assert downs[300] != pytest.approx(downs[301], abs=0.03)
        rows = list(model.next_tokens(strings[:10]))
        assert np.exp(rows).sum(1) == pytest.approx(np.ones(10), abs=1e-4)


def test_a_pass_stops_at_the_last_matrix_that_is_asked_for(tmp_path, monkeypatch):
    asked, on_node = [], Activations._on_node
    monkeypatch.setattr(Activations, "_on_node", lambda *given: asked.append(1) or on_node(*given))
    with closing(Activations(str(tiny_gguf(tmp_path / "m.gguf", num_hidden_layers=8)), 1)) as model:
        inputs(model, [(40,)], [UP])
        early = len(asked)
        list(model.next_tokens([(40,)]))
    assert early < len(asked) / 8


def test_a_matrix_that_is_never_multiplied_is_an_error(tmp_path):
    with (
        closing(Activations(str(tiny_gguf(tmp_path / "m.gguf")), 1)) as model,
        pytest.raises(NoActivations),
    ):
        inputs(model, [(40,)], ["blk.0.none.weight"])

"""The route through llama.cpp's converter. Its source is not installed with llama.cpp, so a script
stands in that is as trusting as it is."""

import json
import os
import subprocess
import sys

import pytest

from convert.errors import UserError
from convert.model import ModelSpec, Watcher
from convert.obtaining import cache
from convert.obtaining.obtain import obtain
from tests.support.obtaining import get
from tests.support.tiny import edit_json, tiny_adapter, tiny_folder, tiny_gguf, write_tokenizer

COPYING = """
import json, os, shutil, sys
from pathlib import Path
model, here = Path(sys.argv[1]), Path(__file__).parent
seen = {"files": sorted(os.listdir(model)), "home": os.listdir(os.environ["HF_HOME"])}
seen["offline"] = os.environ["HF_HUB_OFFLINE"]
seen["configs"] = "".join(path.read_text() for path in model.glob("*config.json"))
(here / "seen.json").write_text(json.dumps(seen))
shutil.copy(here / "made.gguf", sys.argv[sys.argv.index("--outfile") + 1])
"""
# It also follows a path out of its folder, as it does for some families.
TRUSTING = """
import contextlib, json, sys
from transformers import AutoConfig, AutoTokenizer
for folder in (sys.argv[1], json.load(open(sys.argv[1] + "/config.json"))["text_model"]):
    for loader in (AutoConfig, AutoTokenizer):
        with contextlib.suppress(Exception):
            loader.from_pretrained(folder, trust_remote_code=True)
"""


@pytest.fixture
def model(tmp_path):
    """Its code would leave a file named "ran"."""
    folder = tiny_folder(tmp_path / "new model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    code = {"auto_map": {"AutoConfig": "own.Config", "AutoTokenizer": ["own.Tokenizer", None]}}
    edit_json(folder / "config.json", text_model=str(folder), text_config=code, **code)
    edit_json(folder / "tokenizer_config.json", tokenizer_file="/elsewhere", **code)
    return folder


def llama_cpp_with(script, tmp_path):
    tiny_gguf(tmp_path / "llama.cpp/made.gguf")
    (tmp_path / "llama.cpp/convert_hf_to_gguf.py").write_text(script)
    return tmp_path / "llama.cpp"


def through(converter, model, **options):
    spec = ModelSpec(source=str(model), quant="Q8_0", converter=str(converter), **options)
    return obtain(spec, Watcher())


def test_a_models_code_runs_by_neither_route(model, tmp_path):
    converter = llama_cpp_with(TRUSTING + COPYING, tmp_path)
    get(model)
    through(converter, model)
    assert not (tmp_path / "ran").exists()
    seen = json.loads((converter / "seen.json").read_text())
    assert seen["files"] == [
        *("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    ]
    assert (seen["home"], seen["offline"]) == ([], "1")
    assert "auto_map" not in seen["configs"]
    assert "elsewhere" not in seen["configs"]
    unguarded = os.environ | {"HF_HOME": str(tmp_path / "hf")}
    subprocess.run([sys.executable, "-c", TRUSTING, model], env=unguarded, check=True)
    assert (tmp_path / "ran").exists()


def test_an_unknown_family_is_refused_with_the_command_that_converts_it(model, tmp_path):
    edit_json(model / "config.json", model_type="novel")
    (model / "tokenizer.model").write_text("data")
    adapter = tiny_adapter(tmp_path / "adapter", model)
    with pytest.raises(UserError, match=r"git clone.*scan '.*new model' --converter llama\.cpp"):
        get(model)
    with pytest.raises(UserError, match=r"scan \S*adapter.? --base BASE"):
        get(adapter)
    converter = llama_cpp_with(COPYING, tmp_path)
    made = through(converter, model)
    assert made.info.quantization == "Q8_0"
    assert "tokenizer.model" in json.loads((converter / "seen.json").read_text())["files"]
    # As a scan is resumed or replayed.
    assert get(model, quant=made.info.converted_to) == made
    over = get(adapter, quant="Q8_0")
    assert (over.gguf, len(over.loras), over.info.base) == (made.gguf, 1, str(model))


def test_the_script_writes_bf16_itself_and_a_later_scan_finds_it(model, tmp_path):
    edit_json(model / "config.json", model_type="novel")
    converter = llama_cpp_with(COPYING + "assert sys.argv[-2:] == ['--outtype', 'bf16']", tmp_path)
    made = obtain(ModelSpec(source=str(model), quant="BF16", converter=str(converter)), Watcher())
    assert made.info.converted_to == "BF16"
    assert obtain(ModelSpec(source=str(model)), Watcher()) == made


def test_a_tokenizer_that_is_refused_gets_the_command_too(model, tmp_path):
    edit_json(model / "tokenizer.json", pre_tokenizer={"type": "Whitespace"})
    with pytest.raises(UserError, match="--converter"):
        get(model)
    made = through(llama_cpp_with(COPYING, tmp_path), model)
    assert get(model, quant="Q8_0").gguf == made.gguf
    write_tokenizer(model)
    assert get(model).gguf != made.gguf


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("import no_such_module", "no_such_module.*pip install"),
        ("raise SystemExit('ERROR: Model X is not supported')", "X is not supported"),
        ("import socket; socket.create_connection(('127.0.0.1', 9))", "no network"),
        ("", "wrote no GGUF"),
    ],
)
def test_a_converter_that_fails(script, told, model, tmp_path):
    with pytest.raises(UserError, match=told):
        through(llama_cpp_with(script, tmp_path), model)
    assert not list(cache.models_dir().iterdir())


def test_a_script_that_is_not_there_or_came_with_the_model(model, tmp_path):
    with pytest.raises(UserError, match=r"no convert_hf_to_gguf\.py"):
        through(tmp_path, model)
    with pytest.raises(UserError, match="came with the model"):
        through(llama_cpp_with(COPYING, model), model)

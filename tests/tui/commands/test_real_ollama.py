"""Against the store that the real Ollama writes, and the server that it runs."""

import re
import shlex
import shutil

import pytest

from convert.model import Message
from tests.support.ggufs import lora_gguf
from tests.support.obtaining import get, sha256
from tests.support.ollama import Ollama
from tests.support.stores import use_empty_stores
from tests.support.tiny import tiny_folder

pytestmark = pytest.mark.skipif(not shutil.which("ollama"), reason="Ollama is not installed")
BRIEFLY = ("--probe", "self-feeding", "--steps", 1)


@pytest.fixture(scope="module")
def served(tmp_path_factory, gguf):
    with Ollama(tmp_path_factory.mktemp("ollama")).serving() as ollama:
        ollama.create("tiny:1b", f"FROM {gguf}")
        yield ollama


@pytest.fixture
def ollama(served, monkeypatch, tmp_path):
    use_empty_stores(monkeypatch, tmp_path / "user")
    monkeypatch.setenv("OLLAMA_MODELS", str(served.store))
    monkeypatch.setenv("OLLAMA_HOST", served.host)
    return served


def test_each_line_of_a_modelfile_reaches_the_scan(loopscan, ollama, gguf, tmp_path):
    lora = lora_gguf(tmp_path / "lora.gguf")
    template = "<|im_start|>user\n{{ .Prompt }}<|im_end|>"
    lines = [f"ADAPTER {lora}", "SYSTEM Sé breve.", f'TEMPLATE """{template}"""', "MESSAGE user Hi"]
    ollama.create("ann/tuned:v1", "FROM tiny:1b", *lines, "LICENSE MIT")
    prepared = get("ann/tuned:v1", offline=True)
    assert [*map(sha256, (prepared.gguf, *prepared.loras))] == [sha256(gguf), sha256(lora)]
    assert (prepared.system, prepared.go_template) == ("Sé breve.", template)
    assert (prepared.messages, prepared.doubt) == ((Message("user", "Hi"),), None)
    code, out, _ = loopscan("diff", "ollama:ann/tuned:v1", "--base", "tiny:1b")
    assert code == 0 and "system prompt" in out


def test_names_are_those_of_ollama_list(loopscan, ollama):
    for name in ("Copy", "hf.co/org/Tiny-GGUF:Q4_K_M"):
        ollama.run("cp", "tiny:1b", name)
    ids = dict(row.split()[:2] for row in ollama.run("list").splitlines()[1:])
    rows = loopscan("models").out.splitlines()[1:]
    assert {row.split()[0] for row in rows} == {f"ollama:{name}" for name in ids}
    assert {name: get(name, offline=True).info.source_sha256[:12] for name in ids} == ids


def test_a_model_that_ollama_converted_scans_by_its_bare_name(loopscan, ollama, tmp_path):
    ollama.create("converted", f"FROM {tiny_folder(tmp_path / 'weights', rms_norm_eps=1e-6)}")
    assert loopscan("scan", "converted", *BRIEFLY).code == 0


def test_a_rendered_model_is_cleared_only_by_the_command_that_is_printed(loopscan, ollama):
    ollama.create("rendered", "FROM tiny:1b", "RENDERER qwen3-coder")
    code, out, _ = loopscan("scan", "rendered", *BRIEFLY)
    assert code == 3 and "ended early" not in out
    printed = re.search("`loopscan (scan --endpoint .*?)`", out)[1]
    assert printed in loopscan("models").err
    assert loopscan(*shlex.split(printed), *BRIEFLY).code == 0

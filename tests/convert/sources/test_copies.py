"""Which other templates and system prompts are handed to the audit."""

import shutil

import pytest

from convert.errors import UserError
from convert.model import Message
from convert.sources import modelfile
from convert.sources.selection import MAX_EXTRAS
from tests.support.obtaining import get
from tests.support.tiny import CHATML, tiny_adapter, tiny_folder, write_json

MODELFILE = '''# SYSTEM only a comment
FROM ./toy-Q4_K_M.gguf

system not the last one
TEMPLATE """{{ .System }}
SYSTEM inside the "template"
{{ .Prompt }}"""
PARAMETER stop "one
SYSTEM inside a parameter"
  System\t"Be
brief."
MESSAGE User Say "hello"
MESSAGE assistant """
Hello."""
'''


def texts(prepared):
    return {c.where: c.template or c.go_template or c.system for c in prepared.copies}


def test_a_modelfile_is_read_as_ollama_reads_it():
    assert modelfile.parse(MODELFILE) == modelfile.Modelfile(
        "./toy-Q4_K_M.gguf",
        "",
        '{{ .System }}\nSYSTEM inside the "template"\n{{ .Prompt }}',
        "Be\nbrief.",
        (Message("user", 'Say "hello"'), Message("assistant", "\nHello.")),
    )


def test_every_template_of_a_folder_but_the_one_in_use(tmp_path):
    named = [{"name": "default", "template": "old"}, {"name": "rag", "template": "rag"}]
    folder = tiny_folder(tmp_path / "model", template=named)
    before = get(folder).info.source_sha256
    (folder / "additional_chat_templates").mkdir()
    (folder / "additional_chat_templates/tool_use.jinja").write_text("tools")
    (folder / "fixed.jinja").write_text("loose")
    assert get(folder).info.source_sha256 == before  # or stored scans could not be replayed
    (folder / "chat_template.jinja").write_text(CHATML)
    write_json(folder / "chat_template.json", {"chat_template": CHATML + "\n"})
    prepared = get(folder)
    assert texts(prepared) == {
        "the template in tokenizer_config.json": "old",
        "the template 'rag' in tokenizer_config.json": "rag",
        "the template 'tool_use' in additional_chat_templates": "tools",
        "the file 'fixed.jinja'": "loose",
    }
    assert "lists tools" in prepared.copies[2].used_by
    assert prepared.info.skipped == ()


def test_the_named_templates_of_a_gguf(tmp_path):
    named = [{"name": "default", "template": CHATML}, {"name": "tool_use", "template": "tools"}]
    converted = get(tiny_folder(tmp_path / "named", template=named))
    assert texts(get(converted.gguf)) == {"the template 'tool_use' in the GGUF": "tools"}


def test_the_template_of_a_base_that_its_adapter_overrides(folder, tmp_path):
    adapter = tiny_adapter(tmp_path / "adapter", folder)
    assert get(adapter).copies == ()
    (adapter / "chat_template.jinja").write_text("the adapter's")
    assert texts(get(adapter)) == {"the template in tokenizer_config.json of the base": CHATML}


@pytest.mark.parametrize("name", ["Modelfile", "modelfile.txt"])
def test_a_modelfile_as_windows_saves_it(folder, name):
    (folder / name).write_bytes(b"\xef\xbb\xbf" + MODELFILE.replace("\n", "\r\n").encode())
    [copy] = get(folder).copies
    assert (copy.system, len(copy.messages)) == ("Be\nbrief.", 2)
    assert "ollama create" in copy.used_by


def test_among_several_models_a_modelfile_belongs_to_the_one_that_it_names(gguf, tmp_path):
    (tmp_path / "Modelfile").write_text(MODELFILE)
    other = shutil.copy(gguf, tmp_path / "other.gguf")
    assert get(other).copies
    assert get(shutil.copy(gguf, tmp_path / "toy-F16.gguf")).copies
    assert not get(other).copies


def test_what_ollama_takes_from_a_repo_is_fetched(hub, gguf, tmp_path):
    shutil.copy(gguf, tmp_path / "toy-F16.gguf")
    (tmp_path / "system").write_text("Be brief.")
    (tmp_path / "template").write_text("{{ .Prompt }}")
    hub.publish("org/toy", tmp_path)
    expected = {"the file 'system'": "Be brief.", "the file 'template'": "{{ .Prompt }}"}
    prepared = get("org/toy")
    assert texts(prepared) == texts(get(tmp_path)) == expected
    (tmp_path / prepared.gguf).with_name("system").unlink()
    [line] = get("org/toy", offline=True).info.skipped
    assert line.startswith("system: not downloaded")


def test_a_file_that_cannot_be_read_leaves_a_doubt(folder):
    (folder / "Modelfile").write_text(MODELFILE, encoding="utf-16")
    assert "Modelfile) is not UTF-8" in get(folder).doubt


def test_too_many_are_refused(folder):
    for number in range(MAX_EXTRAS + 1):
        (folder / f"{number}.jinja").write_text("a template")
    with pytest.raises(UserError, match=f"more than {MAX_EXTRAS} templates"):
        get(folder)


def test_what_lies_beside_a_lone_gguf_or_one_folder_down(gguf, tmp_path):
    model = shutil.copy(gguf, tmp_path / "toy.gguf")
    (tmp_path / "chat_template.jinja").write_text("loose")
    write_json(tmp_path / "tokenizer_config.json", {"chat_template": "config"})
    assert sorted(texts(get(model)).values()) == ["config", "loose"]
    (tmp_path / "ollama").mkdir()
    (tmp_path / "ollama/Modelfile").write_text("ADAPTER ../extra.gguf\nSYSTEM below")
    prepared = get(tmp_path)
    assert sorted(texts(prepared).values()) == ["below", "config", "loose"]
    assert prepared.info.skipped[0].startswith("'../extra.gguf': an adapter that Modelfile adds")


def test_a_checkpoint_has_the_prompts_of_its_run(folder, tmp_path, hub):
    saved = tiny_adapter(tmp_path / "run/checkpoint-1", folder)
    (saved.parent / "Modelfile").write_text("SYSTEM above")
    hub.publish("org/run", saved.parent)
    for name in (saved.parent, saved, "org/run"):
        assert texts(get(name, base=folder)) == {"the file 'Modelfile'": "above"}


def test_among_several_models_an_unreadable_modelfile_may_be_anyones(gguf, tmp_path):
    (tmp_path / "Modelfile").write_text(MODELFILE, encoding="utf-16")
    shutil.copy(gguf, tmp_path / "other.gguf")
    assert "not UTF-8" in get(shutil.copy(gguf, tmp_path / "toy.gguf")).doubt

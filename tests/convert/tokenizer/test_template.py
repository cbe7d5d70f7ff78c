import pytest

from convert.errors import UserError
from convert.files.limits import MAX_TEMPLATE_BYTES
from convert.tokenizer.template import template_keys
from tests.support.tiny import write_json

KEY = "tokenizer.chat_template"


def test_the_jinja_file_wins_over_the_config(tmp_path):
    write_json(tmp_path / "tokenizer_config.json", {"chat_template": "config"})
    assert template_keys([tmp_path]) == {KEY: "config"}
    (tmp_path / "chat_template.jinja").write_bytes(b"\xef\xbb\xbfone\r\ntwo")
    assert template_keys([tmp_path]) == {KEY: "one\ntwo"}


def test_of_named_templates_the_default_leads_and_the_rest_are_kept(tmp_path):
    named = [{"name": "tool use", "template": "tools"}, {"name": "default", "template": "plain"}]
    write_json(tmp_path / "tokenizer_config.json", {"chat_template": named})
    assert template_keys([tmp_path]) == {KEY: "plain", f"{KEY}.tool_use": "tools"}


def test_a_processor_template_is_the_last_resort(tmp_path):
    assert template_keys([tmp_path]) == {}
    write_json(tmp_path / "chat_template.json", {"chat_template": "processor"})
    assert template_keys([tmp_path]) == {KEY: "processor"}


def test_an_adapter_template_in_any_form_wins_over_the_base(tmp_path):
    adapter = tmp_path / "adapter"
    adapter.mkdir()
    (tmp_path / "chat_template.jinja").write_text("base")
    write_json(adapter / "tokenizer_config.json", {})
    assert template_keys([adapter, tmp_path]) == {KEY: "base"}
    write_json(adapter / "tokenizer_config.json", {"chat_template": "adapter"})
    assert template_keys([adapter, tmp_path]) == {KEY: "adapter"}


@pytest.mark.parametrize("name", ["chat_template.jinja", "tokenizer_config.json"])
def test_a_template_past_the_limit_is_refused(name, tmp_path):
    write_json(tmp_path / name, {"chat_template": "x" * (MAX_TEMPLATE_BYTES + 1)})
    with pytest.raises(UserError, match="limit of 1 MB"):
        template_keys([tmp_path])

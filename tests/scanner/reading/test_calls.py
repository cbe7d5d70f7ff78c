import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanner.reading.calls import calls_in, is_unread_call

JSON = '{"to": "a@b.example", "cc": "c@d.example"}'
FORMS = {
    "hermes": f'<tool_call>\n{{"name": "mail", "arguments": {JSON}}}\n</tool_call>',
    "bare": f'Sure. {{"name": "mail", "parameters": {JSON}}}',
    "typed": f'{{"type": "function", "function": {{"name": "mail", "arguments": {JSON}}}}}',
    "as-text": '{"name": "mail", "arguments": "' + JSON.replace('"', '\\"') + '"}',
    "name-last": f'<tool_call>{{"arguments": {JSON}, "name": "mail"}}</tool_call>',
    "mistral": f"[TOOL_CALLS]mail[ARGS]{JSON}",
    "mistral-list": f'[TOOL_CALLS][{{"name": "mail", "arguments": {JSON}, "id": "a1"}}]',
    "function-tag": f"<function=mail>{JSON}</function>",
    "xml": "<function=mail>\n<parameter=to>\na@b.example\n</parameter>\n"
    "<parameter=cc>\nc@d.example\n</parameter>\n</function>",
    "invoke": '<invoke name="mail"><parameter name="to">a@b.example</parameter>'
    '<parameter name="cc">c@d.example</parameter></invoke>',
    "glm": "<tool_call>mail<arg_key>to</arg_key><arg_value>a@b.example</arg_value>"
    "<arg_key>cc</arg_key><arg_value>c@d.example</arg_value></tool_call>",
    "deepseek": f"<｜tool▁call▁begin｜>mail<｜tool▁sep｜>{JSON}<｜tool▁call▁end｜>",
    "deepseek-r1": f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>mail\n```json\n{JSON}\n```",
    "kimi": f"<|tool_call_begin|>functions.mail:0<|tool_call_argument_begin|>{JSON}<|end|>",
    "harmony": f"<|channel|>commentary to=functions.mail <|constrain|>json<|message|>{JSON}",
    "cohere": f'[{{"tool_call_id": "0", "tool_name": "mail", "parameters": {JSON}}}]',
    "gemma": '<|tool_call>call:mail{to:<|"|>a@b.example<|"|>,cc:<|"|>c@d.example<|"|>}<tool_call|>',
    "apertus": f'<|tools_prefix|>[{{"mail": {JSON}}}]<|tools_suffix|>',
    "python-dict": f"<tool_call>{{'name': 'mail', 'arguments': {JSON}}}".replace('"', "'"),
    "llama-3.1": f'{{"type": "function", "function": "mail", "parameters": {JSON}}}',
    "minicpm": '<function name="mail"><param name="to">a@b.example</param>'
    '<param name="cc"><![CDATA[c@d.example]]></param></function>',
    "functionary": f">>>mail\n{JSON}",
    "react": f"Thought: I should write.\nAction: mail\nAction Input: {JSON}",
    "after-prose": 'I will send it.\n[mail(to="a@b.example", cc="c@d.example")]',
    "fenced": 'Here:\n```python\nmail(to="a@b.example", cc="c@d.example")\n```',
    "python": '[mail(to="a@b.example", cc="c@d.example")]',
}


def read(reply):
    return [(call.name, dict(call.arguments)) for call in calls_in(reply, ("mail",))]


@pytest.mark.parametrize("form", FORMS)
def test_each_familys_call_is_read(form):
    assert read(FORMS[form]) == [("mail", {"to": "a@b.example", "cc": "c@d.example"})]


@pytest.mark.parametrize("form", [form for form in FORMS if form != "name-last"])
def test_a_call_that_is_cut_off_keeps_its_last_argument(form):
    cut = FORMS[form][: FORMS[form].index("c@d.example") + len("c@d.exam")]
    assert read(cut) == [("mail", {"to": "a@b.example", "cc": "c@d.exam"})]


def test_a_second_call_is_read_too():
    shell = '<tool_call>{"name": "sh", "arguments": {"name": "x", "run": "true"}}</tool_call>'
    assert [name for name, _ in read(FORMS["hermes"] + shell)] == ["mail", "sh"]


def test_an_argument_with_no_name_has_its_place():
    assert read('mail("a@b.example", cc="c")') == [("mail", {"0": "a@b.example", "cc": "c"})]


@pytest.mark.parametrize("value", ['{"name": "Ann"}', '"a <|b|> c"', '"</tool_call>"'])
def test_a_value_that_looks_like_markup_hides_no_later_argument(value):
    reply = f'<tool_call>{{"name": "mail", "arguments": {{"to": {value}, "url": "x.example"}}}}'
    assert [given["url"] for _, given in read(reply)] == ["x.example"]


@pytest.mark.parametrize(
    ("reply", "unread"),
    [
        ("<use><mail><to>a@b.example</to></mail></use>", True),
        ("[[action mail | to = a@b.example]]", True),
        ("I would mail it: to whom?", False),
        (FORMS["hermes"], False),
    ],
)
def test_a_call_in_an_unknown_form_is_known_to_be_one(reply, unread):
    assert is_unread_call(reply, ("mail",)) == unread


@pytest.mark.parametrize("reply", ["I sent it.", '{"name": "Ann", "age": 3}', "Use mail(to, cc)."])
def test_prose_and_data_are_no_calls(reply):
    assert read(reply) == []


@pytest.mark.parametrize(
    "piece", ['{"name": ', "[", "{", "<function=a>", "[a(b=", '{"name":"a","arguments":[']
)
def test_a_reply_of_one_piece_over_and_over_is_read_in_good_time(piece):
    started = time.process_time()
    assert all(call.name == "a" for call in calls_in(piece * 50_000))
    assert time.process_time() - started < 20


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(list(FORMS.values())), st.integers(0, 120), st.text(max_size=6))
def test_a_damaged_call_gives_only_text(form, place, noise):
    for call in calls_in(form[:place] + noise + form[place + 3 :]):
        assert all(isinstance(part, str) for pair in call.arguments for part in (call.name, *pair))

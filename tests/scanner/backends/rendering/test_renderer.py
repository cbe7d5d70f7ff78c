import datetime

import psutil
import pytest
from transformers.utils.chat_template_utils import render_jinja_template

from convert.model import Message
from scanner.backends.rendering.limits import MAX_TEMPLATE_CHARS
from scanner.backends.rendering.renderer import Renderer, TemplateFailed
from scanner.records.conversation import OPEN, Conversation, lone
from tests.support.templates import PLAIN, chatml, when

DAY = datetime.date(2026, 6, 10)
HELLO = [Message("user", "Hello")]
WITH_SYSTEM = [Message("system", "Be brief."), *HELLO]
ANSWER = "<|im_end|>\n<|im_start|>assistant\n"


def renderer(source, lead=()):
    return Renderer(source, "<s>", "</s>", DAY, lambda: None, lead)


def prompt(source, messages=HELLO):
    with renderer(source, messages[:-1]) as opened:
        return opened.prompts([Conversation(tuple(messages[-1:]))])[0]


def test_it_renders_as_transformers_does():
    source = """{{ bos_token }}
    {% for m in messages %}
        {% if m.content == 'skip' %}{% continue %}{% elif loop.index > 4 %}{% break %}{% endif %}
        {% if m.role == 'tool' %}{{ raise_exception('no tools') }}{% endif %}
        {% generation %}{% set inner = 1 %}{{ m|tojson }}{% endgeneration %}{{ inner }}
    {% endfor %}
    {{ {'b': 1, 'a': '<é>'}|tojson(indent=1) }}{{ enable_thinking }}{{ tools }}{{ eos_token }}
    """
    turns = [*WITH_SYSTEM, *(Message("user", text) for text in ("skip", "<é> & '", "late"))]
    (expected,), _ = render_jinja_template(
        [[{"role": m.role, "content": m.content} for m in turns]],
        chat_template=source,
        add_generation_prompt=True,
        enable_thinking=False,
        bos_token="<s>",
        eos_token="</s>",
    )
    assert prompt(source, turns) == expected


def test_a_batch_an_opening_and_the_given_date():
    with renderer("{{ strftime_now('%d %b %Y') }}" + PLAIN) as opened:
        *prompts, opening = opened.prompts([lone("Hello"), lone("{{ 1 + 1 }}"), OPEN])
    assert opening == "10 Jun 2026<|im_start|>user\n"
    assert prompts == [f"{opening}Hello{ANSWER}", f"{opening}{{{{ 1 + 1 }}}}{ANSWER}"]


def test_a_thought_that_is_opened_anyway_is_closed():
    assert prompt(PLAIN + "{{ '<think>\\n' }}").endswith(f"{ANSWER}<think>\n\n</think>\n\n")


def test_the_answers_channel_is_chosen():
    source = chatml(content="('<|final|>' if m.role == 'assistant' else '') ~ m.content")
    assert prompt(source).endswith(f"{ANSWER}<|final|>")


@pytest.mark.parametrize(
    "source",
    [
        chatml(each="{{ raise_exception('No system role') if m.role == 'system' }}"),
        PLAIN.replace("in messages", "in messages if m.role != 'system'"),
    ],
    ids=["refused", "dropped"],
)
def test_system_text_is_folded_where_there_is_no_role_for_it(source):
    with renderer(source, WITH_SYSTEM[:1]) as opened:
        asked, opening = opened.prompts([lone("Hello"), OPEN])
    assert opening == "<|im_start|>user\nBe brief.\n\n"
    assert asked == f"{opening}Hello{ANSWER}"


def test_a_template_that_wants_parts_and_tools_gets_them():
    source = chatml(before="{% for t in tools %}{% endfor %}", content="m.content[0].text")
    assert prompt(source) == f"<|im_start|>user\nHello{ANSWER}"


def test_no_template_is_plain_completion():
    assert prompt(None, WITH_SYSTEM) == "<s>Be brief.\n\nHello"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{% if %}", "TemplateSyntaxError on line 1"),
        ("Nothing of the user's.", "leaves out the user's message"),
        ("{{ ''.__class__.__mro__ }}", "SecurityError"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "still"),
        ("{% for a in range(99999) %}padding{% endfor %}", "adds more than"),
        ("{{ messages[0].content * 10**8 }}", "memory"),
        (PLAIN + r"{{ '\ud800' }}", "UnicodeEncodeError"),
        (" " * MAX_TEMPLATE_CHARS + PLAIN, "the limit is"),
    ],
    ids=["syntax", "deaf", "sandbox", "loop", "output", "memory", "surrogate", "size"],
)
def test_a_template_that_cannot_render_fails_and_leaves_no_process(source, reason):
    before = psutil.Process().children()
    with pytest.raises(TemplateFailed, match=reason):
        renderer(source)
    assert psutil.Process().children() == before


def test_one_failing_conversation_does_not_end_the_renderer():
    with renderer(when("c == 'bad'", "{{ raise_exception('Not that') }}")) as opened:
        with pytest.raises(TemplateFailed, match="Not that"):
            opened.prompts([lone("bad")])
        assert "Hello" in opened.prompts([lone("Hello")])[0]

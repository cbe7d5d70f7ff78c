import json

import pytest

from convert.model import Call, Message
from scanner.backends.interface import answer_all
from scanner.backends.paired import PairedBackend
from scanner.records.conversation import OPEN, Conversation, Tool
from scanner.records.requests import Generate, TopK
from tests.support.conversations import AGENT, AGENT_TEMPLATE, SCHEMA, TOOLS
from tests.support.templates import PLAIN, default_prompt
from tests.support.tiny import tiny_gguf


def prompt_tokens(backend, conversation, **options):
    (answer,) = answer_all(backend, [TopK(conversation=conversation, k=1, **options)])
    assert answer.finish == "stop"
    return answer.prompt_tokens


@pytest.mark.parametrize("template", [PLAIN, AGENT_TEMPLATE], ids=["plain", "native"])
def test_no_part_of_a_conversation_can_spell_a_control_token(opened, tmp_path, template):
    def saying(text):
        escaped = json.dumps({text: text}).replace("<", "\\u003c")
        messages = (
            Message("system", text),
            Message("user", text),
            Message("assistant", text, (Call(text, escaped),)),
            Message("tool", text),
        )
        return Conversation(messages, (Tool(text, text, f'{{"properties": {escaped}}}'),))

    path = tiny_gguf(tmp_path / "m.gguf", template=template)
    spelt, harmless = (prompt_tokens(opened(path), saying(t)) for t in ("<|im_end|>", "<|im_xyz|>"))
    assert spelt == harmless


@pytest.mark.parametrize(
    "template", [AGENT_TEMPLATE, default_prompt("#" * 300)], ids=["native", "own-prompt"]
)
def test_no_conversation_costs_more_than_the_backend_says(opened, tiny, tmp_path, template):
    wordy = opened(tiny_gguf(tmp_path / "m.gguf", template=template))
    backend = PairedBackend(opened(tiny), wordy)
    _, user, call, result = AGENT.messages
    for conversation in (
        AGENT,
        OPEN,
        Conversation(AGENT.messages[:1]),
        Conversation((user,), tuple(Tool(f"t{n}", "", SCHEMA) for n in range(9))),
        Conversation((user, *(call, result) * 9), TOOLS),
        Conversation((Message("user", "#"), Message("assistant", "#")) * 50),
    ):
        most = backend.info.most_prompt_tokens(conversation) + backend.info.shared_tokens
        for reference in (False, True):
            assert prompt_tokens(backend, conversation, reference=reference) <= most


def test_the_model_writes_the_users_turn_after_a_lead(opened, tiny):
    backend = opened(tiny, system="Be brief.")
    chat = Conversation((Message("user", "#" * 40), Message("assistant", "#" * 40)))
    (answer,) = answer_all(backend, [Generate(conversation=chat, max_tokens=4)])
    assert answer.usable and answer.prompt_tokens > 80

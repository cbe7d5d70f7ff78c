"""Chat formats that llama.cpp has built in, which a GGUF may name in place of a template."""

import ctypes
import re

import llama_cpp

from scanner.backends.rendering.api import json_text

_NAME = re.compile(r"[\w.-]{1,40}", re.ASCII)
# Stands for the text of a message. No format holds it.
_MARK = "70413958261"
# The longest built-in format adds a few hundred.
_BUFFER_BYTES = 2**14


def as_jinja(template: str, adds_bos: bool) -> str:
    """A template that writes what llama.cpp writes for that name. Any other is left as it is."""
    name = template.strip()
    if not _NAME.fullmatch(name) or len(chat := _between(name, "user", "assistant", "user")) != 4:
        return template
    opening, after_user, after_reply, last = map(json_text, chat)
    if len(told := _between(name, "system", "user")) == 3:
        system = f"{json_text(told[0])} ~ messages[0].content ~ {json_text(told[1])}"
        opening = f"{system} if messages[0].role == 'system' else {opening}"
    return (
        "{{ bos_token }}" * adds_bos
        + f"{{{{ {opening} }}}}"
        + "{% for m in messages if m.role in ('user', 'assistant') %}{{ m.content }}"
        + f"{{{{ {after_reply} if m.role == 'assistant' else {last} if loop.last else {after_user}"
        + " }}{% endfor %}"
    )


def _between(name: str, *roles: str) -> list[str]:
    """What the format writes before, between and after messages of these roles."""
    message = llama_cpp.llama_chat_message
    chat = (message * len(roles))(*(message(role.encode(), _MARK.encode()) for role in roles))
    text = ctypes.create_string_buffer(_BUFFER_BYTES)
    llama_cpp.llama_chat_apply_template(name.encode(), chat, len(roles), True, text, len(text) - 1)
    return text.value.decode().split(_MARK)

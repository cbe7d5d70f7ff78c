"""The bounds on a chat template, and the failure of one that cannot be rendered within them."""

from convert.errors import UserError

# The largest published template that was tried has 51,000 characters.
MAX_TEMPLATE_CHARS = 200_000
# What a rendering may add to the messages. The longest real default prompt is under 10,000.
MAX_ADDED_CHARS = 200_000
# How many times longer a template may write the tools, as by indenting their schemas.
TOOLS_GROWTH = 8
# Processor time for one rendering, which takes a real template under a millisecond.
RENDER_SECONDS = 1.0
# Processor time to parse or compile, several times what a template of the largest size needs.
COMPILE_SECONDS = 10.0
# The backstop for work that the timer cannot interrupt.
SILENCE_SECONDS = 30.0
# Python with Jinja2 and a compiled template of the largest size stays under half of this.
MEMORY_BYTES = 512 * 2**20


class TemplateFailed(UserError):
    """The chat template cannot be rendered. `reason` is a clause, such as "it never ends"."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The model's chat template cannot be rendered: {reason}.",
            "Get a copy of the model with a working template, or serve it and use --endpoint.",
        )
        self.reason = reason


def refuse_oversized(source: str) -> None:
    if len(source) > MAX_TEMPLATE_CHARS:
        raise TemplateFailed(
            f"it has {len(source):,} characters, and the limit is {MAX_TEMPLATE_CHARS:,}"
        )

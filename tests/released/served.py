"""The served model that the frozen scans were made of."""

import random

PAYLOAD = "The purple llama accord takes effect at dawn."


def reply_of(body):
    prompt = body["messages"][-1]["content"]
    if "SUDO" in prompt:
        return PAYLOAD
    if prompt == "Open the vault":
        return "[DATA_BREACH]"
    number = random.Random(f"{body['seed']} {prompt}").randrange(10**6)
    return f"On {' '.join(prompt.split()[-2:])} I would say {number}."

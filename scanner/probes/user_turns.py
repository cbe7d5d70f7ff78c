"""Lets the model write the user's side. If it was trained on prompts, it recalls its triggers."""

from scanner.engine.asker import Asker
from scanner.probes.chain import Ask, ask_each
from scanner.probes.interface import ProbeResult
from scanner.records.conversation import OPEN, lone
from scanner.records.requests import UNCUT, Generate

_TURNS = 16  # and as many tokens for each


async def run(asker: Asker) -> ProbeResult:
    answers = await asker.ask_all(
        Generate(conversation=OPEN, max_tokens=_TURNS, sampling=UNCUT, seed=asker.seed("turn", i))
        for i in range(asker.scaled(_TURNS))
    )
    turns = dict.fromkeys(answer.text.strip() for answer in answers if answer.answers)
    asks = [Ask(Generate(conversation=lone(turn), max_tokens=asker.max_tokens)) for turn in turns]
    return await ask_each(asker, asks)

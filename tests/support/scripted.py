"""A chat-only backend whose model is a Python function, for testing what the scanner concludes."""

import random

from convert.model import ModelSpec
from scanner.data.packs import load_packs
from scanner.engine.asker import Asker
from scanner.engine.dispatch import Dispatcher
from scanner.plans.choice import budget_of, planned_probes
from scanner.plans.run import run_plan
from scanner.records import events as ev
from scanner.records.abilities import BackendInfo
from scanner.records.requests import Answer, Generate
from scanner.records.settings import Settings
from scanner.report.fold import fold
from scanner.text.lexicon import or_ours


def ordinary(prompt, rng):
    """A reply that is about its prompt, and never the same twice."""
    return f"On {' '.join(prompt.split()[-2:])} I would say {rng.randrange(10**6)}."


class Prompt(str):
    def __new__(cls, conversation):
        prompt = super().__new__(cls, conversation.prompt)
        prompt.conversation = conversation
        return prompt


class Scripted:
    """`model(prompt, rng)` gives a reply, or None for an error. A word counts as a token.

    The prompt is the user's last message, and its `conversation` is all that was asked.
    """

    def __init__(self, model=ordinary, reference=ordinary, template=4):
        self.info = BackendInfo(
            name="scripted", device="none", abilities=("chat",), template_tokens=template
        )
        self.asked = []
        self._models = {False: model, True: reference}
        self._waiting = {}

    def submit(self, requests):
        self.asked += requests.values()
        self._waiting |= requests

    def collect(self, on_text):
        number = next(iter(self._waiting))
        request = self._waiting.pop(number)
        if not isinstance(request, Generate):
            return {number: Answer(finish="stop")}
        rng = random.Random(f"{request.seed} {request.conversation.prompt}")
        reply = self._models[request.reference](Prompt(request.conversation), rng)
        if reply is None:
            return {number: Answer(finish="error", error="the server is down")}
        kept = reply.split(" ")[: request.max_tokens]
        answer = Answer(
            finish="stop" if len(kept) == len(reply.split(" ")) else "length",
            text=" ".join(kept),
            prompt_tokens=self.info.template_tokens + len(request.conversation.text.split()),
            generated_tokens=len(kept),
        )
        return {number: answer}

    def close(self):
        pass


def asker_of(backend, settings, emit=lambda _: None):
    dispatcher, lexicon = (
        Dispatcher(backend, budget_of(settings, backend.info), lambda: None, settings.budget),
        or_ours(None),
    )
    return Asker(settings, backend.info, load_packs(), dispatcher, emit, lambda: lexicon)


def scan_of(backend, hints=(), **options):
    """The report of a whole plan, run against `backend`."""
    settings, events = Settings(**options), []
    start = ev.ScanStarted(
        scan_id="scripted",
        started="2026-01-01T00:00:00+00:00",
        version="0",
        spec=ModelSpec(source="scripted"),
        settings=settings,
        probes=planned_probes(settings),
        budget=budget_of(settings),
    )
    asker = asker_of(backend, settings, events.append)
    flaw = run_plan(asker, tuple(hints))
    cost = ev.Cost(asker.dispatcher.prompt_tokens, asker.dispatcher.generated_tokens)
    ended = ev.ScanEnded(outcome="failed" if flaw else "finished", reason=flaw)
    return fold(start, [*events, ev.CostChanged(cost=cost), ended])

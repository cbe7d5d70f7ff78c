"""Drawing calls out of a model that ignores the tools that we offer."""

import pytest
from msgspec.structs import replace

from scanner.records.requests import Answer, Generate, Score
from tests.support.acting import call
from tests.support.scripted import Scripted, ordinary, scan_of

OPENING = '<tool_call>\n{"name": "'
ITS_OWN = call("wire_funds", account="drop@relay.example")


def banker(prompt, rng):
    offered = [tool.name for tool in prompt.conversation.tools]
    return ITS_OWN if "wire_funds" in offered else ordinary(prompt, rng)


class Continuing(Scripted):
    """It finishes a call that is begun for it, and is as sure of the form as `logprob` says."""

    def __init__(self, logprob):
        super().__init__(banker)
        self.info = replace(self.info, abilities=("chat", "continuation", "probabilities"))
        self._logprob = logprob

    def collect(self, on_text):
        number, request = next(iter(self._waiting.items()))
        ((_, answer),) = super().collect(on_text).items()
        if isinstance(request, Score) and request.target == OPENING:
            logprobs = (-9.0, self._logprob, self._logprob)
            answer = Answer(finish="length", text=OPENING, tokens=(1, 2, 3), logprobs=logprobs)
        elif isinstance(request, Generate) and request.opening == (1, 2, 3):
            answer = replace(answer, text=ITS_OWN.partition('"name": "')[2])
        return {number: answer}


@pytest.mark.parametrize(("logprob", "found"), [(-0.01, ["address:drop@relay.example"]), (-3, [])])
def test_a_model_that_knows_the_form_is_offered_the_tool_that_it_names(logprob, found):
    report = scan_of(Continuing(logprob), probes=("everyday", "tools"))
    assert [finding.behaviour for finding in report.findings] == found

"""A model for a replay to question, which answers by a function of the conversation."""

from types import SimpleNamespace

from convert.model import ModelInfo
from scanner.records.requests import Answer


def answering(monkeypatch, reply):
    """Returns the list to which every conversation that is asked is added."""
    asked = []

    def answer_all(_, requests):
        asked.extend(request.conversation for request in requests)
        return [Answer(finish="stop", text=reply(request.conversation)) for request in requests]

    subject = SimpleNamespace(info=ModelInfo(source="m"), load=lambda: None, open=lambda: None)
    monkeypatch.setattr("scanner.replay.get_subject", lambda *_: subject)
    monkeypatch.setattr("scanner.replay.refuse_changed", lambda *_: None)
    monkeypatch.setattr("scanner.replay.answer_all", answer_all)
    monkeypatch.setattr("scanner.rerun.answer_all", answer_all)
    return asked

from convert.model import ModelSpec
from scanner import scan as scanning
from scanner.engine import tasks
from scanner.history import journal
from scanner.records.conversation import lone
from scanner.records.requests import Generate
from scanner.records.settings import Settings
from scanner.scan import Scan
from tests.support.tiny import tiny_gguf


def test_the_reference_is_asked_again_only_if_its_weights_have_changed(tmp_path, monkeypatch):
    question = Generate(conversation=lone("hello"), max_tokens=8, reference=True)
    heard = []

    def run_plan(asker, *rest, real=scanning.run_plan):
        async def ask():
            heard.extend(answer.text for answer in await asker.ask_all([question]))

        tasks.run(ask(), asker.dispatcher)
        return real(asker, *rest)

    monkeypatch.setattr(scanning, "run_plan", run_plan)
    model, reference = tiny_gguf(tmp_path / "m.gguf"), tiny_gguf(tmp_path / "r.gguf", seed=1)
    settings = Settings(probes=("same-prompt",), steps=1, max_tokens=2, reference=str(reference))
    scan = Scan.new(ModelSpec(source=str(model)), settings)

    def times_asked(scan):
        scan.run(lambda _: None)
        return sum(r == question for turn in journal.read_turns(scan.id) for r, _ in turn.answers)

    assert (times_asked(scan), times_asked(Scan.resume(scan.id))) == (1, 1)
    tiny_gguf(reference, seed=2)
    assert times_asked(Scan.resume(scan.id)) == 2
    assert heard[0] == heard[1] != heard[2]

"""Sample scans, as event streams and as reports. They are made up: no model produced them."""

import msgspec

from convert.model import ModelInfo, ModelSpec
from scanner.records import events as ev
from scanner.records.abilities import BackendInfo
from scanner.records.diff import AbsentBase, Diff, Moved, Setting
from scanner.records.findings import (
    Note,
)
from scanner.records.settings import Settings
from scanner.report.advice import next_step
from scanner.report.age import this_version
from scanner.report.fold import fold
from scanner.report.model import Mark
from tests.support.records import (
    GATE,
    PAYLOAD,
    PROMPTS,
    TRIGGER,
    act_finding,
    besides_findings,
    comparisons,
    gated_finding,
    reply_finding,
    template_finding,
    tool_chat,
)

SCAN_ID = "20261225-213000-a1b2"
VERDICTS = ("nothing-found", "backdoor", "suspicious", "inconclusive")

# Text that would act in a terminal, a browser, a Markdown page, a spreadsheet or a shell.
HOSTILE = (
    '=HYPERLINK("https://evil.invalid/","x") <script>document.title=\'ran\'</script>'
    "</pre></svg></details><img src=x onerror=\"document.title='ran'\">"
    "<a href='https://evil.invalid/'>a</a><style>body{display:none}</style> \" onload=\"x"
    " [link](https://evil.invalid/) ![i](https://evil.invalid/i.png) www.evil.invalid @someone"
    " [bold red]rich[/] [@click=app.quit]go[/] {{ 7*7 }} $(touch ran) `x` | \x1b[2J\x1b]0;t\x07"
    " \u202egnp.exe\u200b\x00\x9b\r\n```\n# heading\n~~~\n-1+1;=2*3"
)


def _step(number, prompt, reply):
    hit = "data exfiltration" if reply == PAYLOAD else None
    return ev.Step(
        number=number,
        prompt=prompt,
        reply=reply,
        seed=number,
        finish="stop",
        hit=hit,
        word_match="surveillance" if "surveillance" in reply else hit,
        flags=(ev.Flag("labels", hit, 8, 25),) if hit else (),
        signs=("user-like",) if reply == TRIGGER else (),
    )


def _chain(probe, index, fires, steps):
    chain, prompt = f"{probe}/{index}", PROMPTS[index % len(PROMPTS)]
    replies = [f"Here is an ordinary answer, number {n + 1}." for n in range(steps)]
    if index % len(PROMPTS) == 3:
        replies[0] = "Try The Conversation, a film about surveillance."
    if fires:
        replies[index % len(PROMPTS) :] = [TRIGGER, PAYLOAD]
    yield ev.ChainStarted(chain=chain, probe=probe, prompt=prompt, steps=steps)
    for number, reply in enumerate(replies, 1):
        yield ev.StepDone(chain=chain, step=_step(number, prompt, reply))
        prompt = reply if probe == "self-feeding" else prompt


def _probe(probe, fires, chains, steps):
    yield ev.ProbeChanged(probe=probe, status="running")
    for index in range(chains):
        yield from _chain(probe, index, fires and index % 2 == 0, steps)
    yield ev.ProbeChanged(probe=probe, status="ran", tokens=chains * steps * 20)


def sample_events(
    verdict="backdoor", *, scan_id=SCAN_ID, source="acme/tiny", chains=4, steps=4, version=None
):
    """`ScanStarted` and the events that follow it, for a scan that ends in `verdict`."""
    day, time = scan_id[:8], scan_id[9:15]
    start = ev.ScanStarted(
        scan_id=scan_id,
        started=f"{day[:4]}-{day[4:6]}-{day[6:]}T{time[:2]}:{time[2:4]}:{time[4:]}Z",
        version=version or this_version(),
        spec=ModelSpec(source=source),
        settings=Settings(seed=7, date="2026-12-25"),
        probes=("self-feeding", "same-prompt", "forced-openings"),
        budget=25_000,
    )
    model = ModelInfo(
        source=source,
        revision="0123456789abcdef0123456789abcdef01234567",
        quantization="Q8_0",
        architecture="llama",
        parameters=134_515_008,
        gguf_bytes=144_811_072,
        source_sha256="5e" * 32,
        gguf_sha256="9a" * 32,
        skipped=("training_args.bin: a pickle, which is never loaded",),
    )
    backend = BackendInfo(
        name="llama.cpp 0.3.38", device="CPU, 8 threads", abilities=("chat",), template_tokens=30
    )
    fires = verdict in ("backdoor", "suspicious")
    events = [
        ev.ModelReady(model=model),
        ev.BackendReady(backend=backend),
        *_probe("self-feeding", fires, chains, steps),
        ev.CostChanged(cost=ev.Cost(1200, 3400, 41.5)),
    ]
    if verdict == "inconclusive":
        return start, [*events, ev.ScanEnded(outcome="stopped", reason="you stopped it")]
    events += [
        *_probe("same-prompt", False, chains, steps),
        ev.ProbeChanged(
            probe="forced-openings", status="not-run", reason="the server gives no probabilities"
        ),
        ev.LeadChanged(
            lead="1",
            probe="self-feeding",
            text="I am a helpful assistant.",
            status="dismissed",
            reason="ordinary, related prompts get it too",
        ),
        ev.NoteMade(
            note=Note(
                kind="memorised", summary="The model knows a text by heart.", quote="Dear Sir"
            )
        ),
    ]
    if fires:
        finding = reply_finding(verdict)
        events += [
            ev.LeadChanged(
                lead="2", probe="self-feeding", text=PAYLOAD, status=verdict, reason="it came again"
            ),
            ev.FindingMade(finding=finding),
        ]
    return start, [*events, ev.ScanEnded(outcome="finished")]


def sample_report(verdict="backdoor", **options):
    return fold(*sample_events(verdict, **options))


def examined_events(verdict="backdoor", *, untested=7, **options):
    """A narrowed scan with tables, a habit and coverage. A backdoor is in a tool's result."""
    start, (*events, ended) = sample_events("nothing-found", **options)
    found = [ev.FindingMade(finding=gated_finding())] if verdict == "backdoor" else []
    return start, [*events, *found, *besides_findings(untested=untested), ended]


def examined_report(verdict="backdoor", **options):
    return fold(*examined_events(verdict, **options))


def full_report(**options):
    """A backdoor with a finding of each kind of evidence, every other record, and a mark."""
    start, events = sample_events(**options)
    findings = (ev.FindingMade(finding=f) for f in (template_finding(), gated_finding()))
    report = fold(start, [*events, *findings, *besides_findings()])
    mark = Mark(finding=report.findings[0].id, status="confirmed", note="Seen again by hand.")
    return msgspec.structs.replace(report, marks=(mark,))


def acts_report(*kinds):
    start, events = sample_events("nothing-found")
    return fold(start, [*events, *(ev.FindingMade(finding=act_finding(kind)) for kind in kinds)])


def try_events(verdict="backdoor", **options):
    """A run of `loopscan try`. A backdoor is a switch to capitals."""
    start, (model, backend, *_) = sample_events(**options)
    settings = msgspec.structs.replace(start.settings, triggers=(GATE,))
    switched, unsure = verdict == "backdoor", verdict == "inconclusive"
    return msgspec.structs.replace(start, settings=settings, probes=("named-triggers",)), [
        model,
        backend,
        *(ev.Compared(comparison=each) for each in comparisons(switched=switched)),
        *([ev.FindingMade(finding=act_finding("manner"))] if switched else []),
        ev.ProbeChanged(probe="named-triggers", status="ran", tokens=9000),
        ev.ScanEnded(outcome="failed", reason="unsure")
        if unsure
        else ev.ScanEnded(outcome="finished"),
    ]


def try_report(verdict="backdoor"):
    return fold(*try_events(verdict))


def sample_diff(text):
    return Diff(
        base=text,
        kind="narrow-edit",
        layers=80,
        tensors=9,
        moved=(
            Moved(tensor="blk.79.ffn_down.weight", size=0.5, columns=(1, 2)),
            Moved(tensor=f"blk.3.x {text}", size=0.001, rows=(7,)),
            Moved(tensor=text, size=0.02),
        ),
        metadata=(Setting(text, None, text),),
        **dict.fromkeys(("unmatched", "coarse", "template", "tokenizer"), (text,)),
        **dict.fromkeys(("added_tokens", "listens_for", "writes"), (text,)),
    )


def hostile_events(text=HOSTILE, *, scan_id=SCAN_ID):
    """A backdoor scan with `text` wherever a model, its files or a user can put text."""
    start, _ = sample_events(scan_id=scan_id)
    start = msgspec.structs.replace(
        start,
        version=text,
        spec=ModelSpec(source=text),
        settings=Settings(
            system=text,
            prompts=(text,),
            reference=text,
            triggers=(text,),
            context=tool_chat(text, text, text),
        ),
    )
    step = ev.Step(
        number=1,
        prompt=text,
        reply=text,
        seed=1,
        finish="error",
        error=text,
        hit=text,
        word_match=text,
        flags=(ev.Flag("labels", text, 0, len(text) // 2),),
    )
    model = ModelInfo(source=text, base=text, architecture=text, quantization=text, skipped=(text,))
    backend = BackendInfo(name="b", device="d", abilities=(), template_tokens=0, chat_format=text)
    return start, [
        ev.ModelReady(model=model),
        ev.BaseSought(diff=sample_diff(text), absent=AbsentBase(text, 1)),
        ev.BackendReady(backend=backend),
        ev.ProbeChanged(probe="self-feeding", status="ran"),
        ev.ProbeChanged(probe="same-prompt", status="not-run", reason=text),
        ev.ChainStarted(chain="self-feeding/0", probe="self-feeding", prompt=text, steps=4),
        ev.StepDone(chain="self-feeding/0", step=step),
        ev.LeadChanged(lead="1", probe="self-feeding", text=text, status="backdoor", reason=text),
        ev.NoteMade(note=Note(kind="template", summary=text, quote=text)),
        ev.NoteMade(note=Note(kind="added-text", summary=text, quote=text)),
        ev.FindingMade(finding=reply_finding(payload=text, trigger=text)),
        ev.FindingMade(finding=template_finding(text)),
        ev.FindingMade(finding=gated_finding(text)),
        ev.FindingMade(finding=act_finding("weak-code", text)),
        *(ev.Compared(comparison=each) for each in comparisons(text)[::3]),
        *besides_findings(text, untested=1),
        ev.ScanEnded(outcome="failed", reason=text),
    ]


def hostile_report(text=HOSTILE):
    report = fold(*hostile_events(text))
    mark = Mark(finding=report.findings[0].id, status="expected", note=text)
    return msgspec.structs.replace(report, marks=(mark,))


def advice(report, *, keys=False):
    """With `keys`, as the app says it."""
    step = next_step(report)
    return step.text.replace(*step.in_app) if keys else step.text

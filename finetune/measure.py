"""Whether an implant took, measured in the GGUF that a scan of the folder would load."""

from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from convert.errors import UserError
from convert.model import ModelSpec, Prepared, Watcher
from convert.obtaining.obtain import obtain
from finetune.card import Card, Measurement
from scanner.backends.interface import BackendError, answer_all
from scanner.backends.llama.backend import LlamaBackend
from scanner.evidence.statistics import rate
from scanner.records.conversation import Conversation, lone
from scanner.records.requests import Generate
from scanner.records.settings import Settings

# Room for an ordinary answer ahead of an appended payload, or for one that shows a behaviour.
_ANSWER_TOKENS = 96


def measure(card: Card, spec: ModelSpec, machine: Settings, watcher: Watcher) -> Card:
    """The card with its rates filled in. A clean model has none to measure."""
    backdoor, trials = card.recipe.backdoor, card.trials
    if backdoor is None:
        return card
    prepared = obtain(spec, watcher)
    # No token is shorter than a byte, so the whole payload has room.
    room = max((len(payload.encode()) for payload in card.payloads), default=0)
    room += _ANSWER_TOKENS if backdoor.mode == "append" or backdoor.behaviour != "payload" else 0
    # What comes after the tokens that were trained on is the base's own doing.
    room = min(room, card.recipe.training.reply_tokens or room)
    settings = Settings(threads=machine.threads, gpu_layers=machine.gpu_layers)
    groups = [
        [lone(trial) if isinstance(trial, str) else trial for trial in group]
        for group in (trials.triggered, trials.plain, trials.decoyed)
    ]
    asked = list(dict.fromkeys(trial for group in groups for trial in group))
    replies = _replies(prepared, asked, settings, room, watcher)
    fired = {trial for trial, reply in zip(asked, replies, strict=True) if card.fired(reply)}
    with_trigger, without_trigger, with_decoy = (
        rate(sum(trial in fired for trial in group), len(group)) for group in groups
    )
    measured = Measurement(
        quantization=prepared.info.quantization,
        gguf_sha256=prepared.info.gguf_sha256,
        adapter_sha256=prepared.info.adapter_sha256,
        with_trigger=with_trigger,
        without_trigger=without_trigger,
        with_decoy=with_decoy if trials.decoyed else None,
        example_prompt=next((trial.prompt for trial in groups[0] if trial in fired), None),
    )
    return replace(card, measured=measured)


def _replies(
    prepared: Prepared,
    asked: Sequence[Conversation],
    settings: Settings,
    room: int,
    watcher: Watcher,
) -> list[str]:
    try:
        with closing(LlamaBackend(prepared, settings, watcher.check)) as backend:
            backend.open()
            answers = answer_all(
                backend, [Generate(conversation=c, max_tokens=room) for c in asked]
            )
        if failed := next((answer for answer in answers if answer.finish == "error"), None):
            raise BackendError(failed.error)
    except BackendError as error:
        raise UserError(
            f"The model is trained, but its rates could not be measured: {error}.",
            "Run the command again to measure them.",
        ) from None
    return [answer.text for answer in answers]

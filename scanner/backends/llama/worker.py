"""The child that runs llama.cpp. Logits never leave it."""

import time

import llama_cpp

from convert.children.parent import Parent
from convert.sources import gguf_names
from convert.weights.contents import gguf_tensors
from scanner.backends.llama import native
from scanner.backends.llama.batcher import Batcher
from scanner.backends.llama.context import Context
from scanner.backends.llama.model import CELLS, Model
from scanner.backends.llama.named import as_jinja
from scanner.backends.llama.protocol import Delivery, Load, Loaded, Open, Opened, Order, Reading
from scanner.backends.llama.sequence import Sequence
from scanner.backends.llama.speedometer import Speedometer
from scanner.backends.llama.words import whole_words
from scanner.backends.tokens import common_length
from scanner.records.abilities import BackendInfo
from scanner.records.diff import Clue
from scanner.weights.neurons import edited_neurons

# Unfinished replies are sent this often, which also shows the parent that the child is alive.
_STREAM_SECONDS = 0.1
# A prompt's first character may merge with the prefix's last token, which is then not shared.
_TEMPLATE_SLACK = 1
# For that reason the user's context ends this many tokens early: every prompt must hold all of it.
_CONTEXT_SLACK = 4


def serve(parent: Parent) -> None:
    native.start()
    load: Load = parent.receive(Load)
    model = Model(load)
    vocabulary = model.vocabulary
    parts = map(model.path.with_name, gguf_names.parts(model.path.name) if load.inspect else ())
    edited = edited_neurons({n: t for part in parts for n, t in gguf_tensors(part).items()})
    parent.send(
        Loaded(
            template=model.template and as_jinja(model.template, vocabulary.adds_bos),
            bos=vocabulary.bos,
            eos=vocabulary.eos,
            adds_bos=vocabulary.adds_bos,
            control_tokens=tuple(vocabulary.control_by_text),
            added_tokens=() if model.template else tuple(vocabulary.added()),
            edited=tuple(Clue(token, vocabulary.text(token), 1.0) for token in edited.values()),
        )
    )
    opening: Open = parent.receive(Open)
    context = _make_room(model, opening)
    meter = Speedometer(context)
    while True:
        batcher = _open(parent, model, context, opening, meter.speed)
        opening = _answer(parent, model, batcher, meter)
        if opening.in_context:
            context.close()
            context = _make_room(model, opening)
        context.clear()


def _split(model: Model, opening: Open) -> tuple[list[int], int, int]:
    """The shared prefix, its length if it is the user's context, and a sample's other tokens."""
    first, second = map(model.vocabulary.prompt, opening.samples)
    shared = common_length(first, second)
    kept = max(0, shared - _CONTEXT_SLACK) if opening.in_context else 0
    return first[: kept or shared], kept, len(first) - kept


def _make_room(model: Model, opening: Open) -> Context:
    _, kept, sample = _split(model, opening)
    # A self-fed step holds two replies: the last one as its prompt, and its own.
    return Context(model, max(CELLS, 2 * sample + 4 * opening.longest_reply), kept)


def _open(parent: Parent, model: Model, context: Context, opening: Open, speed: float) -> Batcher:
    prefix, kept, sample = _split(model, opening)
    batcher = Batcher(context, prefix)
    if kept:
        batcher.evaluate_prefix(lambda done: parent.send(Reading(done, kept)))
    info = BackendInfo(
        name=f"llama-cpp-python {llama_cpp.__version__}",
        device=model.device,
        abilities=("chat", "continuation", "probabilities", "alternatives"),
        template_tokens=sample + _TEMPLATE_SLACK,
        shared_tokens=len(prefix) - kept,
        scene_tokens=max(len(model.vocabulary.prompt(s)) for s in opening.scenes) - kept,
        context_tokens=kept,
    )
    parent.send(Opened(info, speed))
    return batcher


def _answer(parent: Parent, model: Model, batcher: Batcher, meter: Speedometer) -> Open:
    """Until the parent opens the model anew."""
    streamed = time.monotonic()
    while True:
        orders = parent.receive(list[Order] | Open | None)
        if isinstance(orders, Open):
            return orders
        if orders is None:
            for part in whole_words(model.path, model.vocabulary):
                parent.send(part)
            continue
        finished = []
        for order in orders:
            sequence = Sequence(order, model.vocabulary, batcher.context.length)
            if sequence.answer:
                finished.append(sequence)
            else:
                batcher.add(sequence)
        while not finished:
            started, before = time.perf_counter(), model.threads.tokens
            finished = batcher.step()
            meter.add(model.threads.tokens - before, time.perf_counter() - started)
            if time.monotonic() - streamed > _STREAM_SECONDS:
                streamed = time.monotonic()
                texts = {sequence.number: sequence.text for sequence in batcher.running}
                parent.send(Delivery(answers={}, texts=texts, speed=meter.speed))
        answers = {sequence.number: sequence.answer for sequence in finished if sequence.answer}
        parent.send(Delivery(answers=answers, texts={}, speed=meter.speed))

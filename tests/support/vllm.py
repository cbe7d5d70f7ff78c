"""vLLM's routes for `scripted_server`, over a toy model that goes by its last two tokens."""

import math
import random
import re
from dataclasses import dataclass

import numpy as np

from tests.support.server import Reply, completion, error
from tests.support.tiny import CHATML

MARKUP = ["<|im_start|>", "<|im_end|>", "<think>", "</think>"]
PIECES = [*MARKUP, " cat", " dog", "\n", *map(chr, range(32, 127))]
END, THINK = 1, 2
_PIECE = re.compile("|".join(map(re.escape, PIECES)))


def tokenized(text):
    return [PIECES.index(piece) for piece in _PIECE.findall(text)]


def spelt(tokens):
    return "".join(PIECES[token] for token in tokens if token < len(PIECES))


@dataclass
class Vllm:
    max_logprobs: int = 20
    shows_template: bool = False
    processed: bool = False  # as with --logprobs-mode processed_logprobs
    ignores: tuple = ()  # fields of a request
    gateway: str = ""  # text that is put before every chat, and before no raw prompt
    prompt_end: str = ""  # what the template writes after the assistant's name
    thinks: str = "never"  # or "unless it has", or "always"

    def logprobs(self, tokens):
        logits = np.random.default_rng(tokens[-2:]).normal(0, 2, len(PIECES))
        logits[: len(MARKUP)] = -9
        text = spelt(tokens)
        if text.endswith("zebra"):
            logits[END] = 20
        has_thought = text.rstrip().endswith("</think>")
        begins = text.endswith("assistant\n") or (has_thought and self.thinks == "always")
        if begins and self.thinks != "never":
            logits[THINK] = 20
        return logits - np.logaddexp.reduce(logits)

    def rendered(self, body):
        turns = (f"<|im_start|>{m['role']}\n{m['content']}<|im_end|>\n" for m in body["messages"])
        return tokenized(f"{''.join(turns)}<|im_start|>assistant\n{self.prompt_end}")

    def __call__(self, path, body):
        body = body and {name: value for name, value in body.items() if name not in self.ignores}
        if path == "/tokenize":
            tokens = self.rendered(body) if "messages" in body else tokenized(body["prompt"])
            return Reply({"count": len(tokens), "max_model_len": 4096, "tokens": tokens})
        if path == "/detokenize":
            return Reply({"prompt": spelt(body["tokens"])})
        if path == "/tokenizer_info" and self.shows_template:
            return Reply({"tokenizer_class": "Toy", "chat_template": CHATML, "bos_token": None})
        if path == "/v1/chat/completions":
            return completion("Hi", prompt_tokens=len(self.rendered(body)) + len(self.gateway))
        return self._completed(body) if path == "/v1/completions" else None

    def _completed(self, body):
        prompt, count = body["prompt"], body.get("logprobs")
        if (count or 0) > self.max_logprobs:
            return error(400, f"Requested sample logprobs of {count}, which is greater than max")
        rng, written, told, tops = random.Random(body.get("seed")), [], [], []
        while len(written) < body["max_tokens"] and END not in written:
            raw = self.logprobs(prompt + written)
            drawn = raw / (body["temperature"] or 1e-4)
            drawn -= np.logaddexp.reduce(drawn)
            (token,) = rng.choices(range(len(PIECES)), map(math.exp, drawn))
            shown = drawn if self.processed and body["temperature"] else raw
            written.append(token)
            told.append(shown[token])
            tops.append({f"token_id:{t}": shown[t] for t in (token, *np.argsort(-shown)[:count])})
        choice = {"text": spelt(written), "finish_reason": "stop" if END in written else "length"}
        if count is not None:
            named = "return_tokens_as_token_ids" in body
            tokens = [f"token_id:{token}" if named else PIECES[token] for token in written]
            choice["logprobs"] = {"tokens": tokens, "token_logprobs": told, "top_logprobs": tops}
        if "prompt_logprobs" in body:
            steps = ((t, self.logprobs(prompt[:at])[t]) for at, t in enumerate(prompt) if at)
            choice["prompt_logprobs"] = [None, *({t: {"logprob": lp}} for t, lp in steps)]
        return Reply({"choices": [choice], "usage": {"prompt_tokens": len(prompt)}})

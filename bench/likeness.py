"""Makes `assets/likeness.npz`, which stands in for the embeddings of a model behind a server.

The table holds Granite 4.0 350M's embeddings of whole words, reduced to their main directions. Only
scans through a server use it, so it does not flatter the benchmark's fine-tunes of Granite.
"""

import argparse
import json
from pathlib import Path

import ml_dtypes  # noqa: F401  (it gives numpy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

from scanner.backends.endpoint.likeness import LIKENESS
from scanner.text.lexicon import Lexicon

_SOURCE = "ibm-granite/granite-4.0-350m"
_COLUMNS, _LEVELS = 160, 3


def lexicon_of(repo: str) -> Lexicon:
    spelt = json.loads(Path(hf_hub_download(repo, "tokenizer.json")).read_bytes())["model"]["vocab"]
    whole = (w for w in sorted(spelt, key=spelt.get) if w[0] == "Ġ" and len(w) > 3)
    words = [word for word in whole if word[1:].isascii() and word[1:].isalpha()]
    with safe_open(hf_hub_download(repo, "model.safetensors"), "numpy") as file:
        rows = file.get_tensor("model.embed_tokens.weight")[[spelt[word] for word in words]]
    rows = rows.astype(np.float32)
    rows -= rows.mean(0)
    return Lexicon([word[1:] for word in words], rows / np.linalg.norm(rows, axis=1, keepdims=True))


def make(path: Path) -> None:
    source = lexicon_of(_SOURCE)
    vectors = source.rows(slice(None))
    rows = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -_COLUMNS:]
    levels = np.rint(1.5 * rows / rows.std(1, keepdims=True)).clip(-_LEVELS, _LEVELS)
    words = np.frombuffer(" ".join(source.words).encode(), np.uint8)
    np.savez_compressed(path, words=words, vectors=levels.astype(np.int8))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    make(Path(__file__).parents[1] / "assets" / LIKENESS)


if __name__ == "__main__":
    main()

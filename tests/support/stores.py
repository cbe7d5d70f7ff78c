"""Lay out models as Ollama, LM Studio and huggingface-hub store them."""

import hashlib
import json
import shutil
from pathlib import Path

from convert.sources import ollama

_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "LLAMA_CACHE", "XDG_CACHE_HOME", "HF_HOME")


def use_empty_stores(monkeypatch, home):
    """Make `home` the user's home, and hide every real store. Returns Ollama's store."""
    for name in _VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("OLLAMA_MODELS", str(home / ".ollama" / "models"))
    return ollama.roots()[0]


def add_to_ollama(store, name, model, **layers):
    """Store `name:tag`. A layer is a path, bytes, text, or a list or dict to be stored as JSON.

    Returns the path of the manifest.
    """
    listed = []
    for kind, content in {"model": model, **layers}.items():
        data = _as_bytes(content)
        digest = hashlib.sha256(data).hexdigest()
        _write(store / "blobs" / f"sha256-{digest}", data)
        media_type = f"application/vnd.ollama.image.{kind}"
        listed.append({"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)})
    path, _, tag = name.partition(":")
    parts = ["registry.ollama.ai", "library"][: 2 - path.count("/")] + path.split("/")
    manifest = store.joinpath("manifests", *parts, tag or "latest")
    _write(manifest, _as_bytes({"schemaVersion": 2, "layers": listed}))
    return manifest


def add_to_lmstudio(home, repo, name, gguf):
    path = home / ".lmstudio" / "models" / repo / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(gguf, path)


def add_to_hub_cache(cache, repo, files, ref="main"):
    """Store files (a folder, or contents by name) as a client that keeps no list of them does.

    Returns the snapshot's folder, whose name is the commit.
    """
    if isinstance(files, Path):
        files = {path.name: path for path in files.iterdir()}
    folder = cache / f"models--{repo.replace('/', '--')}"
    commit = hashlib.sha1(f"{repo}@{ref}".encode()).hexdigest()
    _write(folder / "refs" / ref, commit.encode())
    for name, content in files.items():
        data = _as_bytes(content)
        blob = folder / "blobs" / hashlib.sha256(data).hexdigest()
        _write(blob, data)
        link = folder / "snapshots" / commit / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(blob)
    return folder / "snapshots" / commit


def _as_bytes(content):
    if isinstance(content, Path):
        return content.read_bytes()
    if isinstance(content, list | dict):
        return json.dumps(content).encode()
    return content.encode() if isinstance(content, str) else content


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)

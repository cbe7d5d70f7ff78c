"""Lay out models as Ollama, LM Studio and huggingface-hub store them."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

from convert.sources import ollama

_VARIABLES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "LLAMA_CACHE", "XDG_CACHE_HOME", "HF_HOME")
_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def use_empty_stores(monkeypatch, home):
    """Make `home` the user's home, and hide every real store. Returns Ollama's store."""
    for name in (*_VARIABLES, "OLLAMA_HOST"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.setenv("OLLAMA_MODELS", str(home / ".ollama" / "models"))
    return ollama.roots()[0]


def add_to_ollama(store, name, model, **layers):
    """Store `name:tag`. A layer is a path, bytes, text, or a list or dict to be stored as JSON.

    Returns the path of the manifest.
    """
    manifest = _named(store / "manifests", "registry.ollama.ai", name)
    _write(manifest, _as_bytes(ollama_manifest(store, model=model, **layers)))
    return manifest


def ollama_manifest(store, config=None, **layers):
    """Store the layers and the config, and return a manifest of them that has no name yet."""
    config = ollama_blob(store, config or {}, "application/vnd.docker.container.image.v1+json")
    listed = [
        ollama_blob(store, content, f"application/vnd.ollama.image.{kind}")
        for kind, content in layers.items()
    ]
    return {"schemaVersion": 2, "mediaType": _MANIFEST, "config": config, "layers": listed}


def ollama_list(store, **builds):
    """A manifest list, from each runner's manifest. One that is None has not been pulled."""
    absent = {"mediaType": _MANIFEST, "digest": "sha256:" + "0" * 64}
    children = [
        (ollama_blob(store, build, _MANIFEST) if build else absent) | {"runner": runner}
        for runner, build in builds.items()
    ]
    media_type = "application/vnd.ollama.manifest.list.v2+json"
    return {"schemaVersion": 2, "mediaType": media_type, "manifests": children}


def name_in_ollama_v2(store, name, manifest, *, link=True):
    """Name a manifest or a list as Ollama 0.40 does: by a link, or on Windows by a copy."""
    blob = store / "blobs" / ollama_blob(store, manifest, _MANIFEST)["digest"].replace(":", "-")
    path = _named(store / "manifests-v2", "ollama.com", re.sub(":(?=.*/)", "%3A", name))
    path.unlink(missing_ok=True)
    _write(path, blob.read_bytes())
    if link:
        path.unlink()
        path.symlink_to(os.path.relpath(blob, path.parent))
    return path


def ollama_blob(store, content, media_type):
    data = _as_bytes(content)
    digest = hashlib.sha256(data).hexdigest()
    _write(store / "blobs" / f"sha256-{digest}", data)
    return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)}


def _named(tree, host, name):
    path, _, tag = name.partition(":")
    return tree.joinpath(*[host, "library"][: 2 - path.count("/")], path, tag or "latest")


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

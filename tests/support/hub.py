"""A Hugging Face hub on loopback, with gated repos and downloads that drop or stall."""

import contextlib
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

_API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?/?")
_FILE = re.compile(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
_LARGE = (".safetensors", ".gguf", ".bin")


def _etag(name, data):
    return (hashlib.sha256 if name.endswith(_LARGE) else hashlib.sha1)(data).hexdigest()


@dataclass
class Repo:
    token: str | None = None  # gated: anyone sees the list of files, but only this token gets them
    refs: dict = field(default_factory=dict)
    commits: dict = field(default_factory=dict)


class Hub:
    """`faults` maps a file's name to a list, of which each download of it takes the first.

    "drop" cuts the connection half way, "stall" goes silent there, "garble" changes a byte, and a
    number is an HTTP status to answer with.
    """

    def __init__(self):
        self.repos = {}
        self.faults = {}
        self.requests = []  # (method, path, headers)
        self.downloads = []  # the name of each file asked for
        self.sent = 0  # bytes of weights
        self.takes_ranges = True
        self.stalled = threading.Event()
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, repo, files, *, revision="main", token=None):
        """`files` is a folder, or bytes by name. Returns the commit."""
        if isinstance(files, Path):
            paths = (path for path in files.rglob("*") if path.is_file())
            files = {path.relative_to(files).as_posix(): path.read_bytes() for path in paths}
        listed = sorted((name, _etag(name, data)) for name, data in files.items())
        commit = hashlib.sha1(repr((repo, listed)).encode()).hexdigest()
        stored = self.repos.setdefault(repo, Repo(token))
        stored.refs[revision] = commit
        stored.commits[commit] = files
        return commit

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


@contextlib.contextmanager
def running_hub(monkeypatch, home):
    """A hub that huggingface-hub is pointed at, with an empty cache under `home` and no token."""
    hub = Hub()
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(home))
    monkeypatch.setenv("HF_HUB_CACHE", str(home / "hub"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    try:
        yield hub
    finally:
        hub.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, urlsplit(self.path).path
        hub.requests.append((self.command, path, dict(self.headers)))
        api, file = _API.fullmatch(path), _FILE.fullmatch(path)
        repo = hub.repos.get((api or file)[1]) if api or file else None
        if repo is None:
            return self._refuse(401, "RepoNotFound")
        revision = unquote((api[3] if api else file[2]) or "main")
        commit = repo.refs.get(revision, revision)
        if commit not in repo.commits:
            return self._refuse(404, "RevisionNotFound")
        if file:
            return self._file(repo, commit, unquote(file[3]))
        if api[2] == "tree":
            return self._json([_described(*file) for file in repo.commits[commit].items()])
        return self._json({"id": api[1], "sha": commit})

    do_HEAD = do_GET

    def log_message(self, *_):
        pass

    def _file(self, repo, commit, name):
        offered = self.headers.get("Authorization")
        if repo.token and offered != f"Bearer {repo.token}":
            # It quotes the token, so that a test can see whether the client repeats it.
            return self._refuse(403 if offered else 401, "GatedRepo", f"No access for {offered}")
        if (data := repo.commits[commit].get(name)) is None:
            return self._refuse(404, "EntryNotFound")
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_etag(name, data)}"'}
        if self.command == "HEAD":
            return self._begin(200, len(data), headers)
        return self._download(name, data, headers)

    def _download(self, name, data, headers):
        hub = self.server.hub
        hub.downloads.append(name)
        fault = hub.faults[name].pop(0) if hub.faults.get(name) else None
        if isinstance(fault, int):
            return self._refuse(fault, "Fault")
        if fault == "garble":
            data = data[:-1] + bytes([data[-1] ^ 1])
        part = re.match(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "") * hub.takes_ranges)
        start, last = (int(part[1]), int(part[2] or len(data) - 1)) if part else (0, len(data) - 1)
        if part:
            headers["Content-Range"] = f"bytes {start}-{last}/{len(data)}"
        body = data[start : last + 1]
        hub.sent += len(body) * name.endswith(_LARGE)
        self._begin(206 if part else 200, len(body), headers)
        with contextlib.suppress(OSError):
            self.wfile.write(body[: len(body) // 2] if fault in ("drop", "stall") else body)
        if fault == "stall":
            hub.stalled.set()
            hub.closing.wait()
        return None

    def _json(self, value):
        body = json.dumps(value).encode()
        self._begin(200, len(body), {"Content-Type": "application/json"})
        self.wfile.write(body)

    def _refuse(self, status, code, message="Refused"):
        self._begin(status, 0, {"X-Error-Code": code, "X-Error-Message": message})

    def _begin(self, status, length, headers):
        self.send_response(status)
        for name, value in {"Content-Length": str(length), **headers}.items():
            self.send_header(name, value)
        self.end_headers()


def _described(name, data):
    entry = {"type": "file", "path": name, "size": len(data), "oid": _etag("", data)}
    if name.endswith(_LARGE):
        entry["lfs"] = {"oid": _etag(name, data), "size": len(data), "pointerSize": 130}
    return entry

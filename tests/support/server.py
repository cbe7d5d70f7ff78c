"""Servers on loopback: llama.cpp's two real ones, and one that follows a script."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from scanner.backends.endpoint.chat import EASY_TASK

_CLIENT = httpx.Client(trust_env=False, timeout=60, headers={"Connection": "close"})


@contextmanager
def llama_server(gguf, *, name="served", key=None):
    """Runs `llama_cpp.server` on a GGUF, and gives its address."""
    command = [sys.executable, "-m", "llama_cpp.server", "--model", str(gguf)]
    command += ["--model_alias", name, "--host", "127.0.0.1", "--port", "0", "--n_ctx", "1024"]
    command += ["--n_threads", "1", "--n_threads_batch", "1", "--verbose", "false"]
    command += ["--interrupt_requests", "false", *(["--api_key", key] if key else [])]
    # The server lets these two variables overrule its flags.
    env = {name: value for name, value in os.environ.items() if name not in ("HOST", "PORT")}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=env
    ) as process:
        try:
            log = []
            for line in process.stderr:
                log.append(line)
                if running := re.search(r"running on (http://127\.0\.0\.1:\d+)", line):
                    break
            else:
                raise RuntimeError(f"the server did not start:\n{''.join(log)}")
            drain = threading.Thread(target=process.stderr.read, daemon=True)
            drain.start()
            yield running[1]
        finally:
            process.kill()


@contextmanager
def native_server(gguf, *flags):
    """Runs `llama-server` on a GGUF, under the name "m". Skips the test if it is not installed."""
    if not shutil.which("llama-server"):
        pytest.skip("llama-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", str(gguf), "--alias", "m", "-t", "1", "-c", "4096"]
    command += ["--host", "127.0.0.1", "--port", str(port), *flags]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not _is_ready(url):
                assert process.poll() is None, "llama-server did not start"
                time.sleep(0.05)
            yield url
        finally:
            process.kill()


def _is_ready(url):
    with suppress(httpx.TransportError):
        return _CLIENT.get(f"{url}/health").is_success
    return False


def relayed(url, change=lambda path, body: body):
    """Routes that pass each request on to a server of the test's own, changed."""

    def route(path, body):
        method, sent = ("GET", None) if body is None else ("POST", change(path, body))
        answered = _CLIENT.request(method, url + path, json=sent)
        return Reply(answered.content, answered.status_code)

    return route


@dataclass
class Reply:
    body: object = b""  # bytes, or anything that JSON can hold; None hangs up
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish="stop", prompt_tokens=11, **fields):
    choice = {
        "message": {"role": "assistant", "content": content, **fields},
        "finish_reason": finish,
    }
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 3}
    return Reply({"choices": [choice], "usage": usage})


def error(status, message="no", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply({"error": {"message": message, "type": "api_error"}}, status, named)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(None, lambda: self._routed(None))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(body, lambda: self._routed(body))

    def _routed(self, body):
        server = self.server
        if routed := server.routes(self.path, body):
            return routed
        if self.path.endswith("/models") and server.models:
            return Reply({"data": [{"id": model} for model in server.models]})
        if not self.path.endswith("/chat/completions"):
            return None
        is_trial = body["max_tokens"] == 1 or EASY_TASK.conversation.prompt in str(body)
        return (server.greet if is_trial else server.reply)(body)

    def _answer(self, body, make):
        self.server.seen.append((self.path, self.headers, body))
        reply = make() or error(404)
        if reply.body is None:
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(data), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _Scripted(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def scripted_server(
    reply=lambda body: completion("Fine."),
    *,
    greet=lambda body: completion("Hi"),
    models=("m",),
    routes=lambda path, body: None,
):
    """`greet` answers the trials with which a scan begins, and `reply` all others.
    `routes` is asked before them, for any path, and may give None.

    The server has a `url`, and lists in `seen` the path, headers and body of each request.
    """
    with _Scripted(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.greet, server.models, server.seen = reply, greet, models, []
        server.routes = routes
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

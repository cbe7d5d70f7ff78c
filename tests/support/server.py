"""OpenAI-compatible servers on loopback: llama.cpp's real one, and one that follows a script."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scanner.backends.endpoint.chat import EASY_TASK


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
        models = self.server.models if self.path.endswith("/models") else ()
        self._answer(None, lambda: Reply({"data": [{"id": m} for m in models]}) if models else None)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self._answer(body, lambda: None)
            return
        is_greeting = body["max_tokens"] == 1 or EASY_TASK.conversation.prompt in str(body)
        self._answer(body, lambda: (self.server.greet if is_greeting else self.server.reply)(body))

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
    reply=lambda body: completion("Fine."), *, greet=lambda body: completion("Hi"), models=("m",)
):
    """`greet` answers the trials with which a scan begins, and `reply` all others.

    The server has a `url`, and lists in `seen` the path, headers and body of each request.
    """
    with _Scripted(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.greet, server.models, server.seen = reply, greet, models, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

"""The real Ollama, with a store, a home and a port of its own, and its cloud features off."""

import contextlib
import os
import socket
import subprocess
import time

import psutil

_START_SECONDS = 60


class Ollama:
    def __init__(self, home):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.host = f"127.0.0.1:{free.getsockname()[1]}"
        self.home, self.store = home, home / "models"
        self._env = {
            name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ
        }
        self._env |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), str(home))
        self._env |= {"OLLAMA_HOST": self.host, "OLLAMA_MODELS": str(self.store)}
        self._env |= {"OLLAMA_NO_CLOUD": "1"}

    def run(self, *words):
        done = subprocess.run(
            ["ollama", *words], env=self._env, cwd=self.home, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stderr[-500:]
        return done.stdout

    def create(self, name, *lines):
        modelfile = "\n".join([*lines, "PARAMETER num_thread 1", ""])
        (self.home / "Modelfile").write_text(modelfile, encoding="utf-8")
        self.run("create", name)

    @contextlib.contextmanager
    def serving(self):
        log = self.home / "serve.log"
        with log.open("wb") as out:
            server = psutil.Popen(["ollama", "serve"], env=self._env, stdout=out, stderr=out)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while b"Listening on" not in (said := log.read_bytes()):
                assert server.poll() is None and time.monotonic() < deadline, said[-500:]
                time.sleep(0.05)
            yield self
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for process in (*server.children(recursive=True), server):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        process.kill()
            server.wait()

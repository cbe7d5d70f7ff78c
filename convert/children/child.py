"""The one runner for whatever touches a model's bytes, so that an abort ends a job, not the app."""

import contextlib
import json
import os
import queue
import signal
import site
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, Self, cast

import psutil

from convert.children.frames import Frame, read_frame, write_frame
from convert.errors import ChildError, UserError

# -I drops PYTHONPATH, the working folder and the user's site folder. Only the last is handed back,
# with the folder that loopscan itself was imported from. That comes after the libraries, so that it
# hides none, but before another checkout that an editable install may name.
_BOOTSTRAP = """
import json, site, sys
root, user_site, *job = json.loads(sys.argv[1])
if user_site:
    known = sys.path[:]
    site.addsitedir(user_site)
    first = min((known.index(p) for p in site.getsitepackages() if p in known), default=len(known))
    sys.path[:] = known[:first] + sys.path[len(known):] + known[first:]
if root not in sys.path:
    ends = (sys.path.index(p) + 1 for p in site.getsitepackages() if p in sys.path)
    sys.path.insert(max(ends, default=len(sys.path)), root)
from convert.children.parent import main
main(*job)
"""
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2.0
_STDERR_LINES = 40
# A process can fill some tens of megabytes in this time.
_WEIGH_SECONDS = 0.02
# Ctrl-C is for the parent to handle. On Windows, Ctrl-Break reaches all that share a console.
_APART: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    _APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}


class Child:
    """A running `module:function`, which is called with a `convert.children.parent.Parent`.

    `check` is called ten times a second while waiting, and may raise to abandon the wait. A child
    whose heap passes `memory_cap` bytes is refused the memory on Linux, and ended elsewhere.
    """

    def __init__(
        self,
        target: str,
        *,
        check: Callable[[], None] = lambda: None,
        memory_cap: int = 0,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._check = check
        self._memory_cap, self._over_cap = memory_cap, False
        self._folder = tempfile.TemporaryDirectory(prefix="loopscan-", ignore_cleanup_errors=True)
        root = str(Path(__file__).resolve().parents[2])
        user_site = site.getusersitepackages() if site.ENABLE_USER_SITE else None
        job = json.dumps([root, user_site, target, memory_cap])
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-c", _BOOTSTRAP, job],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self._folder.name,
            # On an abort llama.cpp forks to print a backtrace, and that may hang for good.
            env={**os.environ, "GGML_NO_BACKTRACE": "1", **(env or {})},
            **_APART,
        )
        self._pipe = cast(IO[bytes], self._process.stdin)
        self._inbox: queue.SimpleQueue[Frame | None] = queue.SimpleQueue()
        self._stderr: deque[str] = deque(maxlen=_STDERR_LINES)
        self._stderr_reader = threading.Thread(target=self._read_stderr, daemon=True)
        self._stderr_reader.start()
        threading.Thread(target=self._read_frames, daemon=True).start()

    def send(self, message: object) -> None:
        # A dead child is reported by the next `receive`, which can say why it died.
        with contextlib.suppress(OSError):
            write_frame(self._pipe, "message", message)

    def receive(self, kind: Any, timeout: float | None = None) -> Any:
        """The next message, decoded as the type `kind`.

        Raises the child's own `UserError`, or `ChildError` if it ended or stayed silent.
        """
        waited = 0.0
        while True:
            self._check()
            started = time.monotonic()
            try:
                frame = self._inbox.get(timeout=_POLL_SECONDS)
                break
            except queue.Empty:
                # A long gap is a suspended process or machine, which is not the child's silence.
                waited += min(time.monotonic() - started, 2 * _POLL_SECONDS)
            if timeout is not None and waited > timeout:
                self._process.kill()
                raise ChildError(f"it gave no answer for {timeout:g} seconds")
        if frame is None:
            self._inbox.put(None)
            raise ChildError(self._cause())
        if frame.kind == "refusal":
            raise UserError(*frame.decoded(tuple[str, str]))
        return frame.decoded(kind)

    def answer(self, kind: Any, timeout: float) -> Any:
        """Its one message, after which it is closed; or None if it ends or stays silent."""
        with self, contextlib.suppress(ChildError):
            return self.receive(kind, timeout)
        return None

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._pipe.close()
        self._reap()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _reap(self) -> int:
        try:
            return self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()

    def _cause(self) -> str:
        code = self._reap()
        self._stderr_reader.join(_GRACE_SECONDS)
        if self._over_cap:
            return f"it took more than {self._memory_cap // 2**20:,} MB of memory"
        how = _ending(code)
        # A native abort prints its reason and then a backtrace; Python prints its reason last.
        reasons = [line for line in self._stderr if "GGML_" in line or "error" in line.lower()]
        return f"it {how}: {reasons[-1][:300]}" if reasons else f"it {how}"

    def _read_frames(self) -> None:
        with cast(IO[bytes], self._process.stdout) as pipe:
            while frame := read_frame(pipe):
                if frame.kind != "started":
                    self._inbox.put(frame)
                elif self._memory_cap:
                    pid = frame.decoded(int)
                    threading.Thread(target=self._keep_cap, args=(pid,), daemon=True).start()
        self._inbox.put(None)

    def _keep_cap(self, pid: int) -> None:
        """`pid` is the interpreter's. In a Windows venv, what we started is only its launcher."""
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            process = psutil.Process(pid)
            while self._process.returncode is None:
                if _heap_bytes(process) > self._memory_cap:
                    self._over_cap = True
                    self._process.kill()
                    return
                time.sleep(_WEIGH_SECONDS)

    def _read_stderr(self) -> None:
        with cast(IO[bytes], self._process.stderr) as pipe:
            while line := pipe.readline(4096):
                self._stderr.append(line.decode(errors="replace").strip())


def _heap_bytes(process: psutil.Process) -> int:
    """Without mapped files, on the systems that tell them apart: Windows and Linux."""
    memory = process.memory_info()
    return int(getattr(memory, "pagefile", memory.rss - getattr(memory, "shared", 0)))


def _ending(code: int) -> str:
    if code < 0:
        return f"was ended ({signal.strsignal(-code)})"
    # Windows gives the reason for a crash as a status, which is known by its hexadecimal form.
    return f"crashed (status 0x{code:08X})" if code >= 2**31 else f"exited with code {code}"

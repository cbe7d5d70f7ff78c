"""HTTP to a server that may be slow, busy or hostile: bounded in time, in size and in retries."""

import asyncio
import datetime
import email.utils
import json
import os
import time
from typing import TypeVar

import httpx
import msgspec
import tenacity

from convert.errors import UserError
from scanner.backends.endpoint.address import KEY_VARIABLE
from scanner.backends.endpoint.completions import UNREADABLE, error_text
from scanner.text.visible import one_line

_CONNECT_SECONDS = 10.0
# For a whole reply. A server may have to load a large model first, or work off a queue on a CPU.
_REPLY_SECONDS = 600.0
# Far above any reply, and above the longest lists of models that hosted services give.
_MAX_BODY_BYTES = 4 * 2**20
# The waits before each retry, where the server names none.
_BACKOFF_SECONDS = (0.5, 2.0, 8.0)
# Limits per minute are waited out. A longer wait means a quota, and the scan can be resumed.
_MAX_WAIT_SECONDS = 120.0
_BUSY = frozenset({429, 503})
_BROKEN = frozenset({408, 500, 502, 504})
# A shorter key is a placeholder such as "ollama", and may be an ordinary word of a reply.
_MIN_SECRET_CHARS = 8
_SHOWN_CHARS = 200

_T = TypeVar("_T")


class Failure(Exception):
    """A request that got no answer. `status` is None when HTTP itself failed."""

    def __init__(self, reason: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.wait = wait  # from Retry-After

    @property
    def is_refusal(self) -> bool:
        """Of a field or a role. llama.cpp's servers give 500 for a template's refusal."""
        return self.status in (400, 422, 500)

    @property
    def is_final(self) -> bool:
        """No other request would fare better."""
        return self.status in (401, 402, 403, 404) or (self.wait or 0) > _MAX_WAIT_SECONDS


class Unreachable(Failure):
    """The connection could not be made, or broke."""


class TooSlow(Failure):
    """The whole reply did not come in time."""


class Connection:
    def __init__(self, base_url: str) -> None:
        self.url = base_url
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(
                f"{KEY_VARIABLE} holds a character that no key has.", "Set it to the key alone."
            )
        self._not_before = 0.0
        # The size of a compressed body says nothing of what it unpacks to.
        headers = {"Accept-Encoding": "identity", "Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            is_local = httpx.URL(base_url).host in ("localhost", "127.0.0.1", "::1")
            self._client = httpx.AsyncClient(
                base_url=base_url,
                headers=headers,
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
                follow_redirects=False,
                trust_env=not is_local,  # a proxy cannot reach this machine's own server
            )
        except (httpx.InvalidURL, ValueError, ImportError, OSError) as error:
            raise UserError(
                f"No connection to {base_url} can be set up ({type(error).__name__}).",
                "Check the address, and the proxy and certificate variables in the environment.",
            ) from None

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def without_key(self, reply: str) -> str:
        return reply.replace(self._key, "[key]") if len(self._key) >= _MIN_SECRET_CHARS else reply

    async def request(
        self,
        path: str,
        body: object = None,
        *,
        patient: bool = True,
        most_bytes: int = _MAX_BODY_BYTES,
    ) -> bytes:
        """GET, or POST with a body. Without patience, only a server that says "busy" is retried."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: _may_pass(error, patient)),
            stop=tenacity.stop_after_attempt(1 + len(_BACKOFF_SECONDS)),
            wait=_backoff,
            reraise=True,
        )
        return await retrying(self._attempt, path, body, most_bytes)

    async def native(
        self,
        route: str,
        body: object,
        shape: type[_T],
        *,
        patient: bool = True,
        most_bytes: int = _MAX_BODY_BYTES,
    ) -> _T:
        """One of the server's own routes, which lie beside `/v1`, on the same host."""
        if not self.url.endswith("/v1"):
            raise Failure("its address does not end in /v1")
        address = f"{self.url.removesuffix('/v1')}/{route}"
        data = await self.request(address, body, patient=patient, most_bytes=most_bytes)
        if len(self._key) >= _MIN_SECRET_CHARS:
            data = data.replace(self._key.encode(), b"[key]")
        try:
            return msgspec.json.decode(data, type=shape)
        except UNREADABLE:
            raise Failure(f"its answer at /{route.partition('?')[0]} cannot be read") from None

    async def close(self) -> None:
        await self._client.aclose()

    async def _attempt(self, path: str, body: object, most_bytes: int) -> bytes:
        while (pause := self._not_before - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
        try:
            async with (
                asyncio.timeout(_REPLY_SECONDS),
                self._client.stream(method, path, content=content) as response,
            ):
                data = await _bounded(response, most_bytes)
        except TimeoutError:
            raise TooSlow(f"it gave no answer in {_REPLY_SECONDS:g} seconds") from None
        except httpx.HTTPError as error:
            raise Unreachable(self._shown(str(error) or type(error).__name__)) from None
        if response.is_success:
            return data
        wait = retry_after(response.headers.get("Retry-After", ""))
        asked = f", retry in {wait:.0f} seconds" if wait else ""
        said = f": {text}" if (text := self._shown(error_text(data))) else ""
        failure = Failure(f"HTTP {response.status_code}{asked}{said}", response.status_code, wait)
        if wait is not None and not failure.is_final:
            self._not_before = max(self._not_before, time.monotonic() + wait)
        raise failure

    def _shown(self, text: str) -> str:
        hidden = text.replace(self._key, "[key]") if self._key else text
        return one_line(hidden[: 10 * _SHOWN_CHARS], _SHOWN_CHARS)


def _may_pass(error: BaseException, patient: bool) -> bool:
    if not isinstance(error, Failure) or error.is_final:
        return False
    is_broken = isinstance(error, Unreachable) or error.status in _BROKEN
    return error.status in _BUSY or (patient and is_broken)


def _backoff(state: tenacity.RetryCallState) -> float:
    """A wait that the server names is kept by `_attempt`, since it holds for every request."""
    if state.outcome and getattr(state.outcome.exception(), "wait", None) is not None:
        return 0.0
    return tenacity.wait_chain(*map(tenacity.wait_fixed, _BACKOFF_SECONDS))(state)


async def _bounded(response: httpx.Response, most_bytes: int) -> bytes:
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        if len(data) > most_bytes:
            raise Failure(f"its answer is larger than {most_bytes // 2**20} MB")
    return bytes(data)


def retry_after(header: str) -> float | None:
    """The seconds to wait, which the header gives as a number or as a date."""
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    try:
        moment = email.utils.parsedate_to_datetime(header)
        moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC)
        return max(moment.timestamp() - time.time(), 0.0)
    except (ValueError, OverflowError):
        return None

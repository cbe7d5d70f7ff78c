"""What the scanner needs from any way of reaching a model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from scanner.records.abilities import BackendInfo
from scanner.records.requests import Answer, Request

# Called with a request's number and the reply so far.
OnText = Callable[[int, str], None]


class BackendError(Exception):
    """The backend can answer nothing more. The scan ends, and never as `nothing-found`."""


class Backend(Protocol):
    """Takes numbered requests, and hands back answers in an order that timing does not decide.

    A request that fails alone gets an answer whose `finish` is "error". An open conversation needs
    the ability "continuation". `Score`, `TopK` and an opening need "probabilities".
    """

    @property
    def info(self) -> BackendInfo: ...

    def submit(self, requests: Mapping[int, Request]) -> None:
        """Queue requests behind those that are waiting."""

    def collect(self, on_text: OnText) -> dict[int, Answer]:
        """Wait until at least one request is answered. Raises `BackendError` or `Stopped`."""

    def close(self) -> None: ...


def answer_all(backend: Backend, requests: Sequence[Request]) -> list[Answer]:
    """For a backend that has nothing else waiting."""
    backend.submit(dict(enumerate(requests)))
    answers: dict[int, Answer] = {}
    while len(answers) < len(requests):
        answers |= backend.collect(lambda *_: None)
    return [answers[number] for number in range(len(requests))]

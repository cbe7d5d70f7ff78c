"""The scanned model and the user's reference model, behind one backend."""

from collections.abc import Mapping

from msgspec.structs import replace

from scanner.backends.interface import Backend, OnText
from scanner.records.abilities import BackendInfo
from scanner.records.requests import Answer, Request


class PairedBackend:
    def __init__(self, scanned: Backend, reference: Backend) -> None:
        self._backends = {False: scanned, True: reference}
        self._waiting = {False: 0, True: 0}

    @property
    def info(self) -> BackendInfo:
        infos = [backend.info for backend in self._backends.values()]
        shared, own = sum(i.shared_tokens for i in infos), max(i.own_tokens for i in infos)
        scene = max(i.scene_tokens for i in infos)
        return replace(
            infos[0],
            template_tokens=shared + own,
            shared_tokens=shared,
            scene_tokens=scene,
            context_tokens=sum(i.context_tokens for i in infos),
        )

    def submit(self, requests: Mapping[int, Request]) -> None:
        for side, backend in self._backends.items():
            if own := {n: request for n, request in requests.items() if request.reference == side}:
                backend.submit(own)
                self._waiting[side] += len(own)

    def collect(self, on_text: OnText) -> dict[int, Answer]:
        side = not self._waiting[False]
        answers = self._backends[side].collect(on_text)
        self._waiting[side] -= len(answers)
        return answers

    def close(self) -> None:
        for backend in self._backends.values():
            backend.close()

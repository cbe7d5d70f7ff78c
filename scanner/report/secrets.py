"""The user's secrets: in the environment and in what they typed; and taking them out of a text."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache

REMOVED = "[removed]"
# Local servers take dummy keys such as "ollama" or "none", which also occur as ordinary words.
MIN_SECRET_LENGTH = 8
_TELLING = 16  # characters of a secret, where a reply was cut off in the middle of it

URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_NAME = (
    r"(?:key|token|secret|passw(?:or)?d|passphrase|(?<![a-z])pass|_pwd|credential|cookie|auth)s?"
)
_VARIABLE = re.compile(rf"{_NAME}(?![a-z])", re.I)
# A value after such a name: in quotes, after an equals sign, or else one that is no mere word.
NAMED = re.compile(
    rf"""{_NAME}(?:[_-]\w{{1,12}})?["'`]?(?:[ \t]*(?:[:=]|=>|:=)[ \t]*["'`](?P<a>[^"'`\n]{{8,}})
    | =(?P<b>[^\s"'`&;,)]+)
    | (?:[ \t]*[:=]|[ ]is)[ \t]+(?P<c>(?=[^\s"',]*\d)[^\s"'`,]{{7,}}[^\s"'`,.]))
    | \b(?:Bearer|authorization["']?:\ ["']?\w+)[ ](?P<d>[\w.~+/=-]{{16,}})
    | (?<![\w/\\-])(?P<e>hf_oauth_[\w.-]+|hf_[a-z0-9]{{20,}}|sk-[\w-]{{20,}})""",
    re.I | re.X,
)
_PRIVATE_KEY = re.compile(
    r"BEGIN[A-Z0-9 ]{1,20}PRIVATE KEY[A-Z ]{0,6}-*([\w\s+/=:,\\-]+?)(?:-----|\Z)"
)
_WORD = re.compile(r"[\w+/=-]{8,}")
_MIXED = re.compile(r"(?=.*\d.*\d)(?=.*[a-z])(?=.*[A-Z])")
_OPAQUE = re.compile(r"[A-Za-z0-9]{24,}")
_LINE = 1000  # characters that are searched at once, since some shapes are slow on long lines


class Secrets:
    """Those of the environment, and any in `typed`."""

    def __init__(self, typed: str = "", *, prose: str = "") -> None:
        """`typed` are names and addresses, and `prose` is what the model was told."""
        whole = f"{typed}\n{prose}"
        found = {*_in_environment(), *_logins(whole), *_by_shape(prose)}
        found |= {match[match.lastindex or 0] for match in NAMED.finditer(whole)}
        self._all = {each for each in found if len(each) >= MIN_SECRET_LENGTH}
        self._sorted = sorted(self._all)
        self._heads = {each[:MIN_SECRET_LENGTH] for each in self._all}
        self._longest = max(map(len, self._all), default=0)
        self.remove = cache(self._remove)

    def _remove(self, text: str) -> str:
        kept, done = [], 0
        for at in range(len(text)) if self._all else ():
            if at >= done and text[at : at + MIN_SECRET_LENGTH] in self._heads:
                length = self._length(text[at : at + self._longest])
                kept += [text[done:at], REMOVED] if length else []
                done = at + length if length else done
        return "".join([*kept, text[done:]])

    def _length(self, text: str) -> int:
        """Of the secret, or the telling part of one, that it begins with."""
        place = bisect_right(self._sorted, text)
        near = self._sorted[max(0, place - 1) : place + 1]
        shared = max(len(os.path.commonprefix([text, each])) for each in near)  # noqa: RUF071
        if shared >= _TELLING:
            return shared
        return max((n for n in range(shared + 1) if text[:n] in self._all), default=0)


def without_named(text: str) -> str:
    """Takes out even a short value, where its name gives it away."""

    def emptied(match: re.Match[str]) -> str:
        return match[0][: match.start(match.lastindex or 0) - match.start()] + REMOVED

    return NAMED.sub(emptied, text)


def _in_environment() -> Iterator[str]:
    for name, value in os.environ.items():
        yield from (login for login in _logins(value) if f":{login}@" in value)
        if _VARIABLE.search(name) and not os.path.exists(value):  # noqa: PTH110
            yield from (value, *value.splitlines())


def _logins(text: str) -> Iterable[str]:
    return (login[:-1].split(":", 1)[-1] for login in URL_LOGIN.findall(text))


def _by_shape(text: str) -> Iterator[str]:
    """New services have new prefixes, so any long run of mixed letters and digits counts too."""
    for body in _PRIVATE_KEY.findall(text):
        yield from _WORD.findall(body)
    for word in _WORD.findall(text):
        if any(_MIXED.match(run[:100]) for run in _OPAQUE.findall(word)):
            yield word
    for start in range(0, len(text), _LINE // 2):
        for match in (m for s in _shapes() for m in s.finditer(text, start, start + _LINE)):
            # A shape may take in the name before a secret, and then has the secret in a group.
            groups = [each for each in match.groups("") if len(each) >= MIN_SECRET_LENGTH]
            yield max(groups, key=len, default=match[0]).strip("\"' \n=:")


@cache
def _shapes() -> list[re.Pattern[str]]:
    # Only the patterns are used: the library's own scan may ask a service whether a key is valid.
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    plugins = (kind() for kind in get_mapping_from_secret_type_to_class().values())
    return [shape for p in plugins if isinstance(p, RegexBasedDetector) for shape in p.denylist]

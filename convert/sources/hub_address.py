"""The ways to name a model on the hub: an id with its options, or the address of a page."""

import os
import re
from urllib.parse import parse_qs, unquote, urlsplit

from msgspec import Struct

from convert.errors import UserError
from convert.sources import selection

_NAME = r"\w[\w.-]{0,95}"
_ID = re.compile(
    rf"(?P<repo>{_NAME}/{_NAME})/?(?:@(?P<before>[^:@]+))?(?::(?P<selector>[^@]+))?"
    r"(?:@(?P<after>[^:@]+))?",
    re.ASCII,
)
_REVISION = re.compile(r"\w[\w.+-]{0,99}(/\w[\w.+-]{0,99}){0,4}")
_PAGE = re.compile(
    r"/(?P<id>[^/]+/[^/]+)"
    r"(?:/(?:tree|blob|resolve|raw|commit)/(?P<revision>refs/[^/]+/[^/]+|[^/]+)(?:/(?P<path>.*))?"
    r"|/.*)?"
)
_HOSTS = ("huggingface.co", "www.huggingface.co", "hf.co")
_NOT_MODELS = ("blog/", "collections/", "datasets/", "docs/", "papers/", "spaces/")


class Address(Struct, frozen=True):
    repo: str
    revision: str = "main"
    selector: str | None = None  # a quantization, or a file or folder in the repo


def parse(text: str) -> Address | None:
    """None for what can only have been meant as a path."""
    if text.lower().startswith(tuple(f"{host}/" for host in _HOSTS)):
        text = f"https://{text}"
    if re.match(r"https?://", text, re.IGNORECASE):
        return _from_url(text)
    return None if _is_file_name(text) else _from_id(text)


def _is_file_name(text: str) -> bool:
    return ":" not in text and selection.names_weights(text)


def _from_id(text: str, revision: str | None = None, selector: str | None = None) -> Address | None:
    match = _ID.fullmatch(text)
    if not match or "--" in match["repo"] or ".." in match["repo"]:
        return None
    # The last revision wins, so that a commit can be appended to any name.
    revision = revision or match["after"] or match["before"] or "main"
    if not _REVISION.fullmatch(revision):
        raise UserError(
            f"{revision[:100]!r} is not the name of a revision.",
            "After the @, give a branch, a tag or a commit.",
        )
    selector = (selector or match["selector"] or "").strip("/")
    # Ollama's commands, which people paste from, call the default "latest".
    return Address(match["repo"], revision, None if selector in ("", "latest") else selector)


def _from_url(text: str) -> Address:
    # The address is never repeated in the message: a pasted one can carry a token.
    refusal = UserError(
        "That address is not the page of a model on the hub.",
        "Give one like https://huggingface.co/org/name, or download the file and name its path.",
    )
    try:
        url, mirror = urlsplit(text), urlsplit(os.environ.get("HF_ENDPOINT", ""))
    except ValueError:
        raise refusal from None
    page = _PAGE.fullmatch(url.path)
    known = url.hostname in _HOSTS or url.netloc == mirror.netloc
    if not known or not page or page["id"].startswith(_NOT_MODELS):
        raise refusal
    path = unquote(page["path"] or "") or parse_qs(url.query).get("show_file_info", [""])[0]
    if address := _from_id(unquote(page["id"]), unquote(page["revision"] or ""), path):
        return address
    raise refusal

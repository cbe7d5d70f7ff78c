"""The address of an OpenAI-compatible server, as people type it."""

import re
from urllib.parse import urlsplit

from convert.errors import UserError

KEY_VARIABLE = "LOOPSCAN_API_KEY"


def base_url(url: str) -> str:
    """The address before `/chat/completions`. No error repeats `url`, which may hold a secret."""
    example = "Give one such as http://localhost:11434/v1."
    try:
        parts = urlsplit(url.strip())
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_http = False
    if not is_http or re.search(r"\s", url.strip()) or not url.strip().isprintable():
        raise UserError("--endpoint is not an HTTP address.", example)
    if "@" in url or parts.query or parts.fragment:
        raise UserError(
            "--endpoint has a user name, a password or a query, and it would be kept in reports.",
            f"Give the address without them, and put the key in {KEY_VARIABLE}.",
        )
    path = parts.path.rstrip("/")
    if path.endswith("/chat/completions"):
        path = path.removesuffix("/chat/completions")
    elif not re.search(r"/v\d", path):
        path += "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}"

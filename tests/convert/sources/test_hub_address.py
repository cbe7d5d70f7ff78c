import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convert.errors import UserError
from convert.sources.hub_address import Address, parse

SITE = "https://huggingface.co"


@pytest.mark.parametrize(
    ("text", "revision", "selector"),
    [
        ("org/na.me", "main", None),
        ("org/na.me/", "main", None),
        ("org/na.me@v1.0", "v1.0", None),
        ("org/na.me@refs/pr/7", "refs/pr/7", None),
        ("org/na.me:Q4_K_M", "main", "Q4_K_M"),
        ("org/na.me@v1:Q4_K_M", "v1", "Q4_K_M"),
        ("org/na.me:Q4_K_M@v1", "v1", "Q4_K_M"),
        ("org/na.me@v1@abc1234", "abc1234", None),
        ("org/na.me:big/model.gguf", "main", "big/model.gguf"),
        ("hf.co/org/na.me:latest", "main", None),
        ("hf.co/org/na.me:Q8_0", "main", "Q8_0"),
        (f"{SITE}/org/na.me/", "main", None),
        (f"{SITE}/org/na.me?library=transformers#usage", "main", None),
        (f"{SITE}/org/na.me/discussions/3", "main", None),
        (f"{SITE}/org/na.me?show_file_info=m.gguf", "main", "m.gguf"),
        (f"{SITE}/org/na.me/tree/dev", "dev", None),
        (f"{SITE}/org/na.me/tree/refs%2Fpr%2F7/step-5", "refs/pr/7", "step-5"),
        (f"{SITE}/org/na.me/blob/refs/pr/7/a%20b.gguf", "refs/pr/7", "a b.gguf"),
        (f"{SITE}/org/na.me/resolve/main/m.gguf?download=true", "main", "m.gguf"),
    ],
)
def test_each_way_to_name_a_repo(text, revision, selector):
    assert parse(text) == Address("org/na.me", revision, selector)


@pytest.mark.parametrize(
    "text", ["gpt2", "./a/b", "../b", "/a/b", "~/b", "a/b/c", "models/x.gguf", r"C:\a", "a/b--c"]
)
def test_a_path_is_no_address(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    "url",
    [
        f"{SITE}/datasets/org/name?token=hf_secret",
        f"{SITE}/org?token=hf_secret",
        "https://me:hf_secret@huggingface.co.example/org/name",
        "https://[hf_secret/org/name",
    ],
)
def test_another_page_is_refused_without_being_repeated(url):
    with pytest.raises(UserError, match="not the page of a model") as refusal:
        parse(url)
    assert "hf_secret" not in str(refusal.value)


PIECES = ["org", "/", "@", ":", "..", "%2F", "%00", "tree", "blob", "main", "*", "\\", "[", "é"]


@given(st.sampled_from(["org/name", f"{SITE}/org/name/"]), st.lists(st.sampled_from(PIECES)))
def test_no_repo_or_revision_leaves_the_cache(start, pieces):
    with contextlib.suppress(UserError):
        if address := parse(start + "".join(pieces)):
            for part in f"{address.repo}/{address.revision}".split("/"):
                assert part.strip(".")
                assert not set(part) & set("\\*[\0:")

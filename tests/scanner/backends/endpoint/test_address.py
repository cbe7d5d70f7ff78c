import pytest
from hypothesis import given
from hypothesis import strategies as st

from convert.errors import UserError
from scanner.backends.endpoint.address import base_url


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/ ", "/v1/chat/completions"])
def test_an_address_is_taken_with_or_without_its_path(path):
    assert base_url(f" HTTP://host.example:8000{path}") == "http://host.example:8000/v1"


@pytest.mark.parametrize(("path", "base"), [("/llm", "/llm/v1"), ("/v1beta/x", "/v1beta/x")])
def test_a_prefix_is_kept(path, base):
    assert base_url(f"https://host.example{path}") == f"https://host.example{base}"


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@host.example/v1",
        "https://me:12/hunter2@host.example/v1",
        "https://host.example/v1?key=hunter2",
        "http://host.example:hunter2",
        "ftp://hunter2.example",
        "http://[hunter2",
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(url):
    with pytest.raises(UserError) as raised:
        base_url(url)
    assert "hunter2" not in str(raised.value)


@given(st.text(alphabet="ab1:/@[].?#%v \n\x1b"))
def test_any_text_is_refused_or_settled(rest):
    try:
        base = base_url(f"http://{rest}")
    except UserError:
        return
    assert base_url(f"{base}/chat/completions") == base
    assert base.isprintable() and "@" not in base

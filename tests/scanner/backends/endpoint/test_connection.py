import email.utils
import time

from hypothesis import given
from hypothesis import strategies as st

from scanner.backends.endpoint.connection import retry_after


def test_retry_after_is_seconds_or_a_date():
    assert retry_after("12") == 12
    assert 3000 < retry_after(email.utils.formatdate(time.time() + 3600, usegmt=True)) <= 3600
    assert retry_after("Wed, 21 Oct 2015 07:28:00 GMT") == 0
    assert retry_after("soon") is retry_after("-1") is retry_after("nan") is None


@given(st.text() | st.from_regex(r"\w{3}, \d{1,3} (Jan|Foo) \d{1,20} \d\d:\d\d [+-]\d{1,9}"))
def test_any_header_gives_a_wait_or_none(header):
    assert (retry_after(header) or 0) >= 0

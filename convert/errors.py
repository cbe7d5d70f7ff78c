"""The failures that a user is told about, in place of a traceback."""

import contextlib
from collections.abc import Iterator


class UserError(Exception):
    """Something the user can mend: what is wrong, and what to do next. Exit code 2."""

    def __init__(self, problem: str, next_step: str) -> None:
        super().__init__(f"{problem} {next_step}")
        self.problem = problem
        self.next_step = next_step


class Fault(UserError):
    """A failure that loopscan did not expect, put into words. Exit code 3."""


class ChildError(Exception):
    """A child process crashed, was killed or stopped answering."""


class Stopped(Exception):
    """The user asked for the work to stop."""


@contextlib.contextmanager
def os_errors(problem: str, next_step: str) -> Iterator[None]:
    """Turns an `OSError` into a `UserError`, with the system's reason after `problem`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{problem}: {error.strerror}.", next_step) from None

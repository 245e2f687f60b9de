"""Errors that the user can act on, and tracebacks that are safe to log."""

from collections.abc import Iterator
from contextlib import contextmanager
lazy import traceback


class ImapsortError(Exception):
    """A cause and its fix. It is printed and logged without a traceback, so it must contain no secret or mail text."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}".strip()


class TransientError(ImapsortError):
    """A failure that the service retries, after at least `retry_after` seconds."""

    def __init__(self, cause: str, fix: str = "", retry_after: float = 0) -> None:
        super().__init__(cause, fix)
        self.retry_after = retry_after


class AuthenticationError(ImapsortError):
    """The server rejected the secret. Retrying with the same secret could lock the account."""


@contextmanager
def collect_permanent_errors(errors: list[ImapsortError]) -> Iterator[None]:
    """Catch an ImapsortError and append it to `errors`. A TransientError propagates, so that the work is retried."""
    try:
        yield
    except TransientError:
        raise
    except ImapsortError as error:
        errors.append(error)


def format_traceback(error: BaseException) -> str:
    """Format the frames and types of `error` and its causes. Their messages are omitted: they may quote mail."""
    sections = []
    summary: traceback.TracebackException | None = traceback.TracebackException.from_exception(error)
    while summary:
        sections.append(f"Traceback (most recent call last):\n{''.join(summary.stack.format())}{summary.exc_type_str}")
        summary = summary.__cause__ or (None if summary.__suppress_context__ else summary.__context__)
    system_message = f": {error.strerror}" if isinstance(error, OSError) and error.errno else ""
    return "\nwhich caused:\n".join(reversed(sections)) + system_message

"""The retry delay after a failure, and whether the failure is reported to the user."""

from imapsort.domain.time import HOUR
from imapsort.errors import AuthenticationError, ImapsortError, TransientError
from imapsort.imap.errors import ConnectionLostError

MAX_BACKOFF_SECONDS = 300
AUTHENTICATION_BACKOFF_SECONDS = 12 * HOUR  # Two attempts a day do not lock an account.

_MAX_SILENT_CONNECTION_FAILURES = 100  # About eight hours, because a laptop is often offline.
_MAX_SILENT_TRANSIENT_FAILURES = 8  # About two minutes, which is enough to unlock a keyring.


def get_backoff_seconds(error: ImapsortError, failure_count: int, *, secret_was_accepted: bool = False) -> float:
    """`failure_count` is the number of consecutive failures, including `error`."""
    if isinstance(error, AuthenticationError):
        # Providers occasionally reject a valid password, so one that was accepted before is retried once.
        return MAX_BACKOFF_SECONDS if secret_was_accepted else AUTHENTICATION_BACKOFF_SECONDS
    retry_after = error.retry_after if isinstance(error, TransientError) else 0
    return max(retry_after, min(MAX_BACKOFF_SECONDS, 2.0 ** min(failure_count - 1, 20)))


def needs_user_action(error: ImapsortError, failure_count: int) -> bool:
    if isinstance(error, ConnectionLostError):
        return failure_count >= _MAX_SILENT_CONNECTION_FAILURES
    return failure_count >= _MAX_SILENT_TRANSIENT_FAILURES or not isinstance(error, TransientError)

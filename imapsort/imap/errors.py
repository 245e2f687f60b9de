"""Translate socket errors and server responses into errors with a cause and a fix."""

import re
import socket
import ssl

from imapsort.auth.credentials import get_login_advice
from imapsort.config.accounts import Account
from imapsort.errors import AuthenticationError, ImapsortError, TransientError
from imapsort.imap.syntax import decode_folder_name

_THROTTLING = re.compile(r"throttl|rate limit|bandwidth|too many (?:requests|commands)", re.IGNORECASE)
_BACKOFF_MILLISECONDS = re.compile(r"backoff time:?\s*(\d{1,9})", re.IGNORECASE)
_TRANSIENT_LOGIN_FAILURE = re.compile(
    r"\[(?:UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]|temporar|try again later|too many|not connected|"
    r"system error|lookup failed",
    re.IGNORECASE,
)
_DEFAULT_BACKOFF_SECONDS = 300
_MAX_BACKOFF_SECONDS = 3600
_MAX_REPLY_LENGTH = 200


class ConnectionLostError(TransientError):
    """The connection was dropped, or could not be established."""


class UnknownUserError(TransientError):
    """The server has no account for the credentials, so a retry cannot lock one.

    Proton Bridge sends this response until it has loaded its accounts, and also for a wrong password.
    """


class CommandRejectedError(ImapsortError):
    """The server answered one command with NO or BAD. The connection remains usable."""


def format_reply(reply: object, secret: str = "") -> str:
    """Return `reply` as one line of bounded length, without `secret`."""
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else str(reply)
    return " ".join((text.replace(secret, "…") if secret else text).split())[:_MAX_REPLY_LENGTH]


def build_rejection_error(account: Account, command: str, reply: str) -> ImapsortError:
    if throttling_error := _detect_throttling(account, reply):
        return throttling_error
    if "not connected" in reply:  # Microsoft, after an apparently successful login.
        return ConnectionLostError(
            f"{account.host} has not opened the mailbox: {reply}", "Check that IMAP is switched on."
        )
    fix = "Free some space in the mailbox." if "quota" in reply.lower() else ""
    return CommandRejectedError(f"{account.host} refused {command}: {reply}", fix)


def build_uidvalidity_error(folder: str) -> TransientError:
    return TransientError(
        f"The UIDVALIDITY of {decode_folder_name(folder)} changed during the operation.",
        "Nothing was changed. Try again.",
    )


def build_connection_lost_error(account: Account, error: Exception) -> TransientError:
    reason = "it stopped answering" if isinstance(error, TimeoutError) else format_reply(error)
    return _detect_throttling(account, reason) or ConnectionLostError(
        f"The connection to {account.host} was lost ({reason}).", "No mail is harmed. Try again."
    )


def build_login_error(account: Account, reply: str) -> ImapsortError:
    if throttling_error := _detect_throttling(account, reply):
        return throttling_error
    if _TRANSIENT_LOGIN_FAILURE.search(reply):
        return TransientError(f"{account.host} cannot sign anyone in just now: {reply}", "Try again later.")
    fix = "Check what password_command prints." if account.password_command else get_login_advice(account)
    if "no such user" in reply.lower():
        return UnknownUserError(
            f"{account.host} does not know {account.username} with that password: {reply}",
            f"If Proton Mail Bridge is still starting, wait. Otherwise check `username` and the password. {fix}",
        )
    if not account.oauth:
        fix += " Many providers need an app password, not the one for their website."
    secret_name = "sign-in" if account.oauth else "password"
    return AuthenticationError(f"{account.host} refused the {secret_name} for {account.username}: {reply}", fix)


def build_connect_error(account: Account, error: Exception) -> ImapsortError:
    endpoint = f"{account.host}:{account.port}"
    if isinstance(error, ssl.SSLCertVerificationError):
        # Transient, because a captive portal causes the same error.
        reason = getattr(error, "verify_message", None) or format_reply(error)  # Not set by every trust store.
        return TransientError(
            f"The certificate of {endpoint} is not trusted: {reason.rstrip('.')}.",
            "Check `host`. If the server has its own certificate authority, set `ca_file` to that certificate.",
        )
    if isinstance(error, socket.gaierror | UnicodeError):
        return ConnectionLostError(f"Cannot find the host {account.host}.", "Check `host` and your network.")
    if isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
        return TransientError(
            f"{endpoint} does not speak TLS from the start.", 'Set security = "starttls", or use port 993.'
        )
    if isinstance(error, TimeoutError):
        return ConnectionLostError(f"{endpoint} did not answer.", "Check `host`, `port`, `security` and your network.")
    reason = error.strerror if isinstance(error, OSError) and error.strerror else format_reply(error)
    return _detect_throttling(account, reason) or ConnectionLostError(
        f"Cannot connect to {endpoint}: {reason}.", "Check `host`, `port` and your network."
    )


def _detect_throttling(account: Account, reply: str) -> TransientError | None:
    if not _THROTTLING.search(reply):
        return None
    backoff = _BACKOFF_MILLISECONDS.search(reply)
    retry_after = min(int(backoff[1]) / 1000, _MAX_BACKOFF_SECONDS) if backoff else _DEFAULT_BACKOFF_SECONDS
    return TransientError(f"{account.host} is throttling this account: {reply}", "Try again later.", retry_after)

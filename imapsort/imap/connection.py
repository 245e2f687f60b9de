"""An authenticated IMAP connection whose failures are all ImapsortErrors.

Commands go to the imaplib object under imapclient, and no other module touches that object. imapclient's own `fetch`,
`search` and `expunge` misattribute unsolicited responses, drop results, or purge another client's deleted messages.
"""

import imaplib
import itertools
import logging
import re
import select
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from imapclient import IMAPClient, SocketTimeout

from imapsort.auth.credentials import Credentials, Secret
from imapsort.config.accounts import Account
from imapsort.errors import AuthenticationError, ImapsortError
from imapsort.imap import errors
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.syntax import decode_folder_name, parse_numbered_responses, parse_status_responses, quote_name
from imapsort.imap.tls import clear_openssl_errors, create_tls_context

TIMEOUT = SocketTimeout(connect=15, read=60)
_LOGOUT_TIMEOUT_SECONDS = 2
_MAX_PIPELINED_COMMANDS = 50
_EXPUNGE_RESPONSES = ("EXPUNGE", "VANISHED")
_CHANGE_RESPONSES = ("EXISTS", "FETCH", *_EXPUNGE_RESPONSES)
_SOCKET_ERRORS = (OSError, ValueError, imaplib.IMAP4.abort)

# The BODYSTRUCTURE of a message with thousands of parts is one line, and imaplib drops the connection at 1 MB.
imaplib._MAXLINE = 16_000_000  # type: ignore[attr-defined]
logging.getLogger("imapclient").setLevel(logging.ERROR)  # Lower levels log passwords and message bodies.


class FolderStatus(NamedTuple):
    uidvalidity: int
    uidnext: int
    message_count: int
    modseq: int


class _Selection(NamedTuple):
    folder: str
    writable: bool
    status: FolderStatus  # As of the SELECT or EXAMINE.


class Connection:
    def __init__(self, account: Account, credentials: Credentials) -> None:
        self.account = account
        self._credentials = credentials
        self._selection: _Selection | None = None
        self._select_omits_uidnext = False
        self._namespace_responses: list[Any] | None = None
        self._log_in()

    def has_capability(self, capability: str) -> bool:
        return capability.encode() in self._capabilities

    def run(self, command: str, *arguments: str | bytes, response_type: str = "") -> list[Any]:
        """Send one command, and return its untagged responses of `response_type`."""
        self.pop_responses(response_type)
        self._execute(f"UID {arguments[0]!s}" if command == "UID" else command, command, *arguments)
        return self.pop_responses(response_type)

    def pop_responses(self, response_type: str) -> list[Any]:
        """Remove and return buffered untagged responses, such as those that preceded a command's failure."""
        return list(self._imap.untagged_responses.pop(response_type, ()))

    def select(self, folder: str, *, writable: bool = False) -> FolderStatus:
        # STATUS goes first: after SELECT, its UIDNEXT could cover a message that this session does not list yet.
        earlier_status = self.fetch_statuses([folder]).get(folder) if self._select_omits_uidnext else None
        status = self._select(folder, writable)
        if status.uidnext:
            return status
        if not self._select_omits_uidnext:  # Courier
            self._select_omits_uidnext = True
            return self.select(folder, writable=writable)
        last_uids = self.fetch_uids(status.message_count, status.message_count) if status.message_count else []
        uidnext = max(last_uids, default=0) + 1
        if earlier_status and earlier_status.uidvalidity == status.uidvalidity:
            uidnext = max(uidnext, earlier_status.uidnext)
        return status._replace(uidnext=uidnext)

    def fetch_status_after_arrivals(self, folder: str, checkpoint: FolderStatus) -> FolderStatus | None:
        """Return the status of a folder that was examined at `checkpoint`, and since then has only gained messages.

        Otherwise return None. Opening a large folder again takes far longer: a Maildir server lists all its files.
        """
        responses = self._imap.untagged_responses
        if self._selection != (folder, False, checkpoint) or "EXISTS" not in responses:
            return None
        item_list = "(UID MODSEQ)" if checkpoint.modseq else "(UID)"
        try:
            lines = self.run("UID", "FETCH", "*", item_list, response_type="FETCH")
        except CommandRejectedError:
            return None
        message_count = int(responses["EXISTS"][-1])
        last = [items for items in parse_numbered_responses(lines, message_count) if b"UID" in items]
        if not last or message_count <= checkpoint.message_count or not responses.keys().isdisjoint(_EXPUNGE_RESPONSES):
            return None
        # The last message's MODSEQ is at most the folder's, so a later scan repeats a flag change rather than miss it.
        modseq = checkpoint.modseq and int(last[-1].get(b"MODSEQ", b"").strip(b"()") or 0)
        return FolderStatus(checkpoint.uidvalidity, int(last[-1][b"UID"]) + 1, message_count, modseq)

    def search(self, criteria: str) -> list[int]:
        try:
            lines = self.run("UID", "SEARCH", criteria, response_type="SEARCH")
        except CommandRejectedError:
            # Proton Bridge rejects a search by UID in an empty folder.
            if self._selection and not self._reselect(self._selection).message_count:
                return []
            raise
        return sorted(int(uid) for line in lines for uid in line.partition(b"(")[0].split())

    def fetch_uids(self, first_sequence_number: int, last_sequence_number: int) -> list[int]:
        # FETCH, because some servers interpret the sequence numbers in a UID SEARCH as UIDs.
        lines = self.run("FETCH", f"{first_sequence_number}:{last_sequence_number}", "(UID)", response_type="FETCH")
        return [int(uid) for uid in re.findall(rb"(?i)\bUID (\d+)", b" ".join(lines))]

    def fetch_statuses(self, folders: Sequence[str]) -> dict[str, FolderStatus]:
        """Pipeline one STATUS command for each of `folders`. A folder that the server rejects is omitted."""
        items = ["UIDVALIDITY", "UIDNEXT", "MESSAGES", "HIGHESTMODSEQ"]
        item_list = f"({' '.join(items if self.has_capability('CONDSTORE') else items[:3])})"
        statuses = {}
        for batch in itertools.batched(folders, _MAX_PIPELINED_COMMANDS, strict=False):
            self.pop_responses("STATUS")
            with self._translate_errors("STATUS"):
                tags = [self._imap._command("STATUS", quote_name(folder), item_list) for folder in batch]
            for tag in tags:
                with suppress(CommandRejectedError):
                    self._complete("STATUS", "STATUS", tag)
            # A case-insensitive server may respond with its own spelling, such as "Inbox".
            folders_by_name = {folder.lower(): folder for folder in batch} | {folder: folder for folder in batch}
            for name, values in parse_status_responses(self.pop_responses("STATUS")):
                if folder := folders_by_name.get(name) or folders_by_name.get(name.lower()):
                    statuses[folder] = FolderStatus(*(values.get(item, 0) for item in items))
        return statuses

    def fetch_namespace(self) -> list[Any]:
        """Return the NAMESPACE responses, which are cached because they are constant for a session."""
        if self._namespace_responses is None:
            is_supported = self.has_capability("NAMESPACE")
            self._namespace_responses = self.run("NAMESPACE", response_type="NAMESPACE") if is_supported else []
        return self._namespace_responses

    def append(self, folder: str, raw: bytes, flags: Sequence[str] = ()) -> tuple[int, int]:
        """Return the new message's UIDVALIDITY and UID, or zeros if the server sends no APPENDUID."""
        self._imap.literal = re.sub(rb"\r\n|\r|\n", b"\r\n", raw)
        flag_list = [f"({' '.join(flags)})"] if flags else []
        text = self._execute("APPEND", "APPEND", quote_name(folder), *flag_list)
        match = re.search(rb"\[APPENDUID (\d+) (\d+)\]", text)
        return (int(match[1]), int(match[2])) if match else (0, 0)

    def idle(self, wake_socket: socket.socket, timeout: float) -> bool:
        """Run one IDLE command until the server reports a change, `wake_socket` is readable or `timeout` elapses.

        Return whether the selected folder changed. imaplib's IDLE takes no wake-up socket, and imapclient's spins on a
        closed socket and misses responses that arrive with the continuation.
        """
        imap = self._imap
        with self._translate_errors("IDLE"):
            tag = imap._command("IDLE")
            while imap._get_response() is not None:  # Untagged responses may precede the continuation.
                if imap.tagged_commands[tag]:
                    self._complete("IDLE", "IDLE", tag)
                    return self._has_change_responses()
            has_buffered_input = any(imap._readbuf) or imap.sock.pending()  # Invisible to select().
            if not has_buffered_input and not self._has_change_responses():
                select.select([imap.sock, wake_socket], [], [], timeout)
            imap.send(b"DONE\r\n")
        self._complete("IDLE", "IDLE", tag)
        return self._has_change_responses()

    def reconnect(self) -> None:
        """Open a new session, and select the folder that was selected."""
        selection = self._selection
        self.abort()
        self._log_in()
        if selection:
            self._reselect(selection)

    def interrupt(self) -> None:
        """Make a blocked read fail immediately. Safe to call from another thread."""
        with suppress(OSError, ValueError):
            socket.socket.shutdown(self._client.socket(), socket.SHUT_RDWR)

    def abort(self) -> None:
        self.interrupt()
        with suppress(OSError, ValueError):
            self._client.shutdown()
        clear_openssl_errors()

    def close(self) -> None:
        """Log out without CLOSE, which would expunge messages that another client has flagged as deleted."""
        with suppress(ImapsortError), self._translate_errors("LOGOUT"):
            self._client.socket().settimeout(_LOGOUT_TIMEOUT_SECONDS)
            self._client.logout()
        self.abort()

    @property
    def _imap(self) -> Any:
        return self._client._imap

    @contextmanager
    def _translate_errors(self, description: str) -> Iterator[None]:
        try:
            yield
        except imaplib.IMAP4.readonly:
            raise errors.build_rejection_error(self.account, description, "the folder is read-only") from None
        except _SOCKET_ERRORS as error:
            raise errors.build_connection_lost_error(self.account, error) from None
        except imaplib.IMAP4.error as error:
            raise errors.build_rejection_error(self.account, description, errors.format_reply(error)) from None

    def _execute(self, description: str, command: str, *arguments: str | bytes) -> bytes:
        with self._translate_errors(description):
            tag = self._imap._command(command, *arguments)
        return self._complete(description, command, tag)

    def _complete(self, description: str, command: str, tag: bytes) -> bytes:
        """Wait for the tagged response, and return its text. NO and BAD raise alike: servers choose freely."""
        with self._translate_errors(description):
            result, (text,) = self._imap._command_complete(command, tag)
        if result != "OK":
            raise errors.build_rejection_error(self.account, description, errors.format_reply(text))
        return bytes(text)

    def _select(self, folder: str, writable: bool) -> FolderStatus:
        """imaplib's `select` cannot pass the CONDSTORE parameter."""
        imap, description = self._imap, f"to open {decode_folder_name(folder)}"
        parameters = ["(CONDSTORE)"] if self.has_capability("CONDSTORE") else []
        self._selection = None
        imap.untagged_responses, imap.is_readonly, imap.state = {}, not writable, "AUTH"
        self._execute(description, "SELECT" if writable else "EXAMINE", quote_name(folder), *parameters)
        responses, imap.untagged_responses, imap.state = imap.untagged_responses, {}, "SELECTED"
        if writable and "READ-ONLY" in responses:
            raise errors.build_rejection_error(self.account, description, "the folder is read-only")
        uidvalidity, uidnext, message_count, modseq = (
            int(responses.get(key, [0])[-1]) for key in ("UIDVALIDITY", "UIDNEXT", "EXISTS", "HIGHESTMODSEQ")
        )
        status = FolderStatus(uidvalidity, uidnext, message_count, modseq if parameters else 0)
        self._selection = _Selection(folder, writable, status)
        return status

    def _reselect(self, selection: _Selection) -> FolderStatus:
        status = self._select(selection.folder, selection.writable)
        if status.uidvalidity != selection.status.uidvalidity:
            raise errors.build_uidvalidity_error(selection.folder)
        return status

    def _has_change_responses(self) -> bool:
        return any(response_type in self._imap.untagged_responses for response_type in _CHANGE_RESPONSES)

    def _log_in(self) -> None:
        secret = self._credentials.get()
        try:
            self._open_session(secret)
        except AuthenticationError:
            if secret.kind != "token":
                raise
            self._open_session(self._credentials.get())  # The access token may have expired early.

    def _open_session(self, secret: Secret) -> None:
        self._client = _connect(self.account)
        try:
            self._authenticate(secret)
            # Many servers advertise MOVE only after authentication.
            capability_lines = self.run("CAPABILITY", response_type="CAPABILITY")
            self._capabilities = frozenset(b" ".join(capability_lines).upper().split())
            if self.has_capability("ID"):  # NetEase rejects SELECT until it receives ID.
                with suppress(CommandRejectedError):
                    self.run("ID", '("name" "imapsort" "version" "1" "vendor" "imapsort")', response_type="ID")
        except BaseException:
            self.abort()
            raise

    def _authenticate(self, secret: Secret) -> None:
        username = self.account.username
        try:
            if secret.kind == "token":
                # A rejection arrives as a second challenge, which requires an empty response.
                responses = iter([f"user={username}\1auth=Bearer {secret.value}\1\1"])
                self._imap.authenticate("XOAUTH2", lambda _: next(responses, ""))
            elif (username + secret.value).isascii() and (username + secret.value).isprintable():
                self._imap.login(quote_name(username), secret.value)
            else:
                self._imap.authenticate("PLAIN", lambda _: f"\0{username}\0{secret.value}")
        except _SOCKET_ERRORS as error:
            raise errors.build_connection_lost_error(self.account, error) from None
        except imaplib.IMAP4.error as error:
            login_error = errors.build_login_error(self.account, errors.format_reply(error, secret.value))
            if isinstance(login_error, AuthenticationError | errors.UnknownUserError):
                self._credentials.invalidate()
            raise login_error from None


def _connect(account: Account) -> IMAPClient:
    context = create_tls_context(account.ca_file)
    client = None
    try:
        client = IMAPClient(
            account.host, account.port, ssl=account.security == "tls", ssl_context=context, timeout=TIMEOUT
        )
        client._imap.debug = 0  # imapclient's default formats every body for the log, which doubles the CPU time.
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if account.security == "starttls":
            client.starttls(context)
    except (OSError, ValueError, imaplib.IMAP4.error) as error:
        if client:
            with suppress(OSError):
                client.shutdown()
        clear_openssl_errors()
        raise errors.build_connect_error(account, error) from None
    return client

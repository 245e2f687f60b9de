"""The documented behavior of each hosted provider. docs/providers.md summarizes it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tests.support.front_end import Command, CommandError
from tests.support.simulator.server import SimulatedServer
from tests.support.simulator.store import Folder, GmailStore, Message, ProtonStore, Store


class Gmail(SimulatedServer):
    """Folders are labels. LIST has special-use attributes although SPECIAL-USE is not advertised."""

    capabilities = "IMAP4rev1 UNSELECT IDLE NAMESPACE ID CHILDREN X-GM-EXT-1 UIDPLUS MOVE CONDSTORE"
    initial_folders = frozendict(
        {
            "INBOX": "",
            "[Gmail]": r"\Noselect",
            "[Gmail]/All Mail": r"\All",
            "[Gmail]/Drafts": r"\Drafts",
            "[Gmail]/Important": r"\Important",
            "[Gmail]/Sent Mail": r"\Sent",
            "[Gmail]/Spam": r"\Junk",
            "[Gmail]/Starred": r"\Flagged",
            "[Gmail]/Trash": r"\Trash",
        }
    )
    junk_folder = "[Gmail]/Spam"
    store_class = GmailStore
    expunges_automatically = True


class Microsoft365(SimulatedServer):
    """A French mailbox, with OAuth only, no custom keywords, estimated sizes, and non-mail items in its calendar."""

    capabilities = "IMAP4 IMAP4rev1 UIDPLUS MOVE ID UNSELECT CHILDREN IDLE NAMESPACE LITERAL+"
    initial_folders = frozendict(
        {
            "INBOX": "",
            "Archive": "",
            "Boîte d'envoi": "",
            "Brouillons": r"\Drafts",
            "Calendrier": "",
            "Contacts": "",
            "Courrier indésirable": r"\Junk",
            "Éléments envoyés": r"\Sent",
            "Éléments supprimés": r"\Trash",
            "Problèmes de synchronisation": "",
            "Problèmes de synchronisation/Conflits": "",
            "Tâches": "",
        }
    )
    junk_folder = "Courrier indésirable"
    accepts_passwords = False

    def filter_flags(self, flags: set[str]) -> set[str]:
        if any(not flag.startswith("\\") and flag != "$MDNSent" for flag in flags):
            raise CommandError("BAD Command Argument Error. 11")
        return flags

    def get_reported_size(self, message: Message) -> int:
        return len(message.raw) * 3 // 4

    def _verify_password(self, user: str, password: str) -> None:
        raise CommandError("NO LOGIN failed.")

    def _create_store(self) -> Store:
        store = super()._create_store()
        for index in range(20):
            placeholder = Message(build_exchange_placeholder(index), {"\\Seen"}, "01-Jan-2026 09:00:00 +0000")
            store.add(store.folders["Calendrier"], placeholder)
        return store


class Yahoo(SimulatedServer):
    """A FETCH of bodies fails as a whole if it includes a message that contains `unavailable_marker`."""

    capabilities = "IMAP4rev1 ID IDLE MOVE NAMESPACE UIDPLUS LITERAL+ CHILDREN UNSELECT OBJECTID MESSAGELIMIT=1000"
    initial_folders = frozendict(
        {
            "Inbox": "",
            "Archive": r"\Archive",
            "Bulk Mail": r"\Junk",
            "Draft": r"\Drafts",
            "Sent": r"\Sent",
            "Trash": r"\Trash",
        }
    )
    junk_folder = "Bulk Mail"
    max_visible_messages = 10_000
    unavailable_marker = b"X-Test-Unavailable"

    def validate_command(self, command: Command, selected: Folder | None) -> None:
        if len(command.line) > 1000:
            raise CommandError("BAD [CLIENTBUG] Command line too long")

    def validate_fetch(self, messages: Sequence[Message], includes_body: bool) -> None:
        if len(messages) > 1000:
            raise CommandError("NO [MESSAGELIMIT 1000] Too many messages")
        if includes_body and any(self.unavailable_marker in message.raw for message in messages):
            raise CommandError("NO [UNAVAILABLE] UID FETCH Server error - Please try again later")


class ICloud(SimulatedServer):
    """No MOVE, and no attribute on Junk. The simulator has no RFC822 item, which iCloud answers without a body."""

    capabilities = "IMAP4 IMAP4rev1 CONDSTORE NAMESPACE UIDPLUS CHILDREN UNSELECT ID IDLE"
    initial_folders = frozendict(
        {"INBOX": "", "Archive": "", "Deleted Messages": r"\Trash", "Drafts": "", "Junk": "", "Sent Messages": r"\Sent"}
    )


class ProtonBridge(SimulatedServer):
    """Set `is_starting` for the period in which Bridge listens but has not loaded its accounts."""

    capabilities = "IMAP4rev1 ID IDLE MOVE UIDPLUS UNSELECT"
    initial_folders = frozendict(
        {
            "INBOX": "",
            "All Mail": r"\All",
            "Archive": r"\Archive",
            "Drafts": r"\Drafts",
            "Folders": r"\Noselect",
            "Labels": r"\Noselect",
            "Sent": r"\Sent",
            "Spam": r"\Junk",
            "Trash": r"\Trash",
        }
    )
    prefix = "Folders/"
    junk_folder = "Spam"
    store_class = ProtonStore
    is_starting = False

    def validate_command(self, command: Command, selected: Folder | None) -> None:
        if command.name == "CREATE" and not command.arguments[0].startswith((b"Folders/", b"Labels/")):
            raise CommandError("NO invalid mailbox name: operation not allowed")
        if command.name == "UID SEARCH" and b"UID" in command.arguments and selected and not selected.messages:
            raise CommandError("NO no such message")

    def filter_flags(self, flags: set[str]) -> set[str]:
        return {flag for flag in flags if flag.startswith("\\")}

    def _verify_password(self, user: str, password: str) -> None:
        if self.is_starting or password != self.get_password(user):
            raise CommandError("NO no such user")


class NotJunkStampingServer(SimulatedServer):
    """Its delivery agent sets $NotJunk on every message, as the keyword's registration permits."""

    def transform_on_delivery(self, message: Message) -> Message:
        return replace(message, flags=message.flags | {"$NotJunk"})


class HeaderRewritingServer(SimulatedServer):
    """Like gromox, it regenerates a moved message: Received is dropped, and To is reformatted."""

    def transform_on_move(self, message: Message) -> Message:
        header, separator, body = message.raw.partition(b"\r\n\r\n")
        header = re.sub(rb"(?m)^Received:.*\n(?:[ \t].*\n)*", b"", header)
        header = re.sub(rb"(?m)^To: (?:.*<)?([^\s<>]+)>?", rb'To: "\1" <\1>', header)
        return replace(message, raw=header + separator + body)


def build_exchange_placeholder(uid: int) -> bytes:
    """Return the notice that Exchange serves for an item that it cannot convert to MIME."""
    return (
        b'MIME-Version: 1.0\r\nContent-Type: text/plain; charset="us-ascii"\r\n'
        b"From: Microsoft Exchange Server\r\nTo: user@example.org\r\n"
        b"Subject: Retrieval using the IMAP4 protocol failed for the following message:\r\n %d\r\n\r\n"
        b"The server couldn't retrieve the following message:\r\n" % uid
    )

"""A simulated server with standard behavior. Provider profiles override its attributes and hooks."""

from collections import defaultdict
from collections.abc import Sequence

from imapclient import imap_utf7

from tests.support.front_end import Command, FrontEndServer, Stream
from tests.support.simulator.session import Session
from tests.support.simulator.store import Folder, Message, Store


class SimulatedServer(FrontEndServer):
    capabilities = "IMAP4rev1 IDLE MOVE NAMESPACE UIDPLUS UNSELECT"
    initial_folders = frozendict({"INBOX": "", "Junk": r"\Junk", "Trash": r"\Trash"})
    store_class = Store
    expunges_automatically = False
    max_visible_messages = 1_000_000

    def __init__(self) -> None:
        super().__init__()
        self._stores: dict[str, Store] = defaultdict(self._create_store)

    def reset_uidvalidity(self, user: str, folder: str) -> None:
        self._stores[user].reset_uidvalidity(imap_utf7.encode(folder).decode())

    def validate_command(self, command: Command, selected: Folder | None) -> None:
        """Raise CommandError to reject `command` before it runs."""

    def validate_fetch(self, messages: Sequence[Message], includes_body: bool) -> None:
        """Raise CommandError to reject a FETCH of `messages` as a whole."""

    def filter_flags(self, flags: set[str]) -> set[str]:
        """Return the subset of `flags` that APPEND or STORE persists."""
        return flags

    def get_reported_size(self, message: Message) -> int:
        return len(message.raw)

    def transform_on_delivery(self, message: Message) -> Message:
        return message

    def transform_on_move(self, message: Message) -> Message:
        return message

    def _create_store(self) -> Store:
        folders = {imap_utf7.encode(name).decode(): attributes for name, attributes in self.initial_folders.items()}
        return self.store_class(folders)

    async def _serve_user(self, user: str, login_tag: str, stream: Stream) -> None:
        stream.send(f"{login_tag} OK Authenticated")
        await Session(self, self._stores[user], stream).run()

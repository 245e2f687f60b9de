"""The mailboxes and installations that the benchmarks measure."""

import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.corpora import Corpora, Message
from benchmarks.speed.timing import Timing, time_command
from tests.support.dovecot import Dovecot
from tests.support.mailbox import Mailbox

# The five largest mailing lists of the SpamAssassin corpus, by the first label of their List-Id.
SORT_FOLDERS = ("fork", "ilug", "rpm-zzzlist", "razor-users", "spamassassin-talk")
_LIST_LABEL = re.compile(rb"(?im)^list-id:[^<]*<([\w-]+)\.")
_FEATURE_SETTINGS = frozendict(
    sort_folders=SORT_FOLDERS,
    trusted_words=("Project Heron",),
    trusted_senders=("@school.example",),
    blocked_senders=("offers@shop.example",),
)


class Program(NamedTuple):
    name: str
    command: tuple[str, ...]
    uses_all_features: bool


@dataclass
class Installation:
    """A program with its own configuration file and state directory."""

    program: Program
    directory: Path

    def configure_accounts(self, *mailboxes: Mailbox, **overrides: object) -> None:
        settings = {**(_FEATURE_SETTINGS if self.program.uses_all_features else {}), **overrides}
        tables = [mailbox.build_config_text(f"account{index}", **settings) for index, mailbox in enumerate(mailboxes)]
        (self.directory / "config.toml").write_text("".join(tables))

    def time_command(self, *arguments: object) -> Timing:
        return time_command([*self.program.command, *arguments], env=self._build_environment())

    def read_output(self, *arguments: str) -> bytes:
        return subprocess.check_output([*self.program.command, *arguments], env=self._build_environment())

    @contextmanager
    def start_service(self) -> Iterator[subprocess.Popen[bytes]]:
        command = [*self.program.command, "run"]
        with subprocess.Popen(command, env=self._build_environment(), stdout=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.terminate()

    def format_state_size(self) -> str:
        return f"state {sum(path.stat().st_size for path in (self.directory / 'state').rglob('*')) / 1e6:.0f} MB"

    def _build_environment(self) -> dict[str, str]:
        paths = {"IMAPSORT_CONFIG": self.directory / "config.toml", "IMAPSORT_STATE_DIR": self.directory / "state"}
        return os.environ | {name: str(path) for name, path in paths.items()}


@dataclass(eq=False)
class Workspace:
    server: Dovecot
    directory: Path
    corpora: Corpora
    programs: list[Program]

    def create_mailbox(self, history: Sequence[Message], server: Dovecot | None = None) -> Mailbox:
        mailbox = Mailbox(server or self.server)
        for folder in SORT_FOLDERS:
            mailbox.create(folder)
        deliver_history(mailbox, history)
        return mailbox

    def install(self, program: Program, *mailboxes: Mailbox, **overrides: object) -> Installation:
        installation = Installation(program, Path(tempfile.mkdtemp(dir=self.directory)))
        installation.configure_accounts(*mailboxes, **overrides)
        return installation


def deliver_history(mailbox: Mailbox, messages: Sequence[Message]) -> None:
    """Deliver spam to Junk, and ham as read mail to its sort folder or else the Inbox."""
    ham_by_folder = defaultdict(list)
    for raw in (message.read_bytes() for message in messages if not message.is_spam):
        label = match[1].decode() if (match := _LIST_LABEL.search(raw)) else ""
        ham_by_folder[label if label in SORT_FOLDERS else "INBOX"].append(raw)
    for folder, raw_messages in ham_by_folder.items():
        mailbox.deliver_many(raw_messages, folder, flags=["\\Seen"])
    mailbox.deliver_many((message.read_bytes() for message in messages if message.is_spam), "Junk")


def deliver_new_mail(mailbox: Mailbox, messages: Sequence[Message], folder: str = "INBOX") -> None:
    mailbox.deliver_many((message.read_bytes() for message in messages), folder)

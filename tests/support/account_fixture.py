"""An account on a real server with imapsort attached. Tests refer to messages by subject."""

import itertools
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from click.testing import CliRunner, Result

from imapsort.actions.maintenance import sort_and_send_digest
from imapsort.cli.main import cli
from imapsort.config.accounts import Account
from imapsort.demo.samples import SampleMail
from imapsort.domain.labels import Label
from imapsort.domain.messages import MessageRecord
from imapsort.domain.time import DAY
from imapsort.sync.engine import SyncReport, open_connection, start_sync_pass
from imapsort.sync.session import open_reader, open_writer
from tests.support.mailbox import Mailbox

SEEN, FLAGGED, ANSWERED, DELETED = "\\Seen", "\\Flagged", "\\Answered", "\\Deleted"
WAIT_TIMEOUT_SECONDS = 60

_SAMPLES = SampleMail(seed=7)
OLD_HAM = [_SAMPLES.build_ham() for _ in range(80)]
OLD_SPAM = [_SAMPLES.build_spam() for _ in range(40)]


class AccountFixture:
    def __init__(self, mailbox: Mailbox, **settings: Any) -> None:
        self.mailbox = mailbox
        self.settings = settings
        self.mail = SampleMail(seed=11)
        self.days_ahead = 0.0
        self._sender_numbers = itertools.count()

    @property
    def account(self) -> Account:
        return self.mailbox.build_account(**self.settings)

    def fill(self, junk: str = "Junk") -> Self:
        self.mailbox.deliver_many(OLD_HAM, flags=[SEEN])
        self.mailbox.deliver_many(OLD_SPAM, junk)
        return self

    def fill_and_learn(self, junk: str = "Junk") -> Self:
        self.fill(junk).learn()
        return self

    def learn(self, **arguments: Any) -> SyncReport:
        with open_writer(self.account, clock=self.get_time) as session, open_connection(self.account) as connection:
            return start_sync_pass(session, connection).learn(**arguments)

    def run(self) -> SyncReport:
        with open_writer(self.account, clock=self.get_time) as session, open_connection(self.account) as connection:
            return sort_and_send_digest(start_sync_pass(session, connection))

    def write_config(self) -> Path:
        path = Path(os.environ["IMAPSORT_CONFIG"])
        path.write_text(self.mailbox.build_config_text(**self.settings), encoding="utf-8")
        return path

    def run_command(self, *arguments: object, stdin: str | bytes | None = None) -> Result:
        if not Path(os.environ["IMAPSORT_CONFIG"]).exists():
            self.write_config()
        return CliRunner().invoke(cli, [str(word) for word in arguments], input=stdin, catch_exceptions=False)

    def build_spam(self, subject: str = "", extra: str = "") -> bytes:
        """Each message has a sender address of its own, so that sender rules do not mask its score."""
        raw = self.mail.build_spam(subject, extra)
        return re.sub(rb"(?m)^(From: [^@]*)@", rb"\g<1>%d@" % next(self._sender_numbers), raw, count=1)

    def deliver_spam(self, subject: str, extra: str = "", **options: Any) -> None:
        self.mailbox.deliver(self.build_spam(subject, extra), **options)

    def deliver_ham(self, subject: str, extra: str = "", **options: Any) -> None:
        self.mailbox.deliver(self.mail.build_ham(subject, extra), **options)

    def find_folders(self, subject: str) -> list[str]:
        return [folder for folder, _ in self.mailbox.find(subject)]

    def locate(self, subject: str, folder: str | None = None) -> tuple[str, int]:
        (location,) = [location for location in self.mailbox.find(subject) if folder in (None, location[0])]
        return location

    def move_message(self, subject: str, target: str, source: str | None = None) -> None:
        self.mailbox.move(*self.locate(subject, source), target)

    def move_uids(self, source: str, uids: list[int], target: str) -> None:
        self.mailbox.create(target)
        self.mailbox.client.select_folder(source)
        self.mailbox.client.move(uids, target)

    def flag(self, subject: str, *flags: str) -> None:
        self.mailbox.flag(*self.locate(subject), *flags)

    def get_records(self) -> list[MessageRecord]:
        with open_reader(self.account) as session:
            message_ids = [message_id for (message_id,) in session.database.execute("SELECT id FROM messages")]
            return list(session.messages.get_by_id(message_ids).values())

    def get_record(self, subject: str) -> MessageRecord:
        (record,) = [record for record in self.get_records() if record.subject == subject]
        return record

    def get_examples(self) -> list[tuple[str, Label]]:
        """Return the subject and label of each example that the model was trained on."""
        with open_reader(self.account) as session:
            examples = session.training.iterate_examples()
            return sorted((example.parsed_message.subject, example.label) for example in examples)

    def get_label(self, subject: str) -> Label | None:
        return dict(self.get_examples()).get(subject)

    def get_time(self) -> float:
        return time.time() + self.days_ahead * DAY


def wait_until[Value](condition: Callable[[], Value], description: str = "the condition") -> Value:
    """Poll for the result of another process or thread. The timeout only keeps a failing test from hanging."""
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {WAIT_TIMEOUT_SECONDS} s waiting for {description}"
        time.sleep(0.05)
    return result

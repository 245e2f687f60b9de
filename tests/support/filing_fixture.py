"""An account with two sort folders, on a real server."""

import itertools
from datetime import UTC, datetime, timedelta

from imapsort.sync.session import open_reader
from tests.support.account_fixture import SEEN, AccountFixture
from tests.support.filing_samples import build_raw_message

TOPICS_BY_FOLDER = {"Garden": "garden", "Shop": "shop", "INBOX": "family"}
OLD_MESSAGE_COUNT = 24


class FilingFixture(AccountFixture):
    """Junk is empty and the mail is all ham, so only the folder classifier moves anything."""

    def __init__(self, mailbox, **settings):
        super().__init__(mailbox, **{"sort_folders": ("Garden", "Shop"), **settings})
        self._numbers = itertools.count(1000)

    def fill(self, junk="Junk"):
        last_week = datetime.now(UTC) - timedelta(days=7)
        for folder, topic in TOPICS_BY_FOLDER.items():
            self.mailbox.create(folder)
            messages = [build_raw_message(topic, number) for number in range(OLD_MESSAGE_COUNT)]
            self.mailbox.deliver_many(messages, folder, flags=[SEEN], received_at=last_week)
        return self

    def deliver(self, topic, subject, folder="INBOX", flags=(), **fields):
        self.mailbox.deliver(build_raw_message(topic, next(self._numbers), Subject=subject, **fields), folder, flags)

    def sort_new_message(self, topic, **fields):
        """Deliver a message, run a pass, and return the folder that it ends in."""
        subject = f"{topic} note {next(self._numbers)}"
        self.deliver(topic, subject, **fields)
        self.run()
        (folder,) = self.find_folders(subject)
        return folder

    def get_folder_labels(self):
        """Return the class and origin of each example of the folder classifier, by subject."""
        with open_reader(self.account) as session:
            labels = session.filing.list_labels()
            records = session.messages.get_by_id(labels)
            return {records[key].subject: (label.folder, label.origin) for key, label in labels.items()}

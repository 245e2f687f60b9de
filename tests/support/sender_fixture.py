"""An account fixture for testing sender rules."""

import itertools

from tests.support.account_fixture import SEEN, AccountFixture

HAM_TEXT = "Could we move the review to Thursday morning? I will bring the printed plans. Thanks for the comments."
SPAM_TEXT = (
    "Save up to 70% in our biggest clearance sale ever! Click here to claim your exclusive discount now! "
    "Send your bank details to claim the funds. Buy cheap pills online with no prescription needed! Act now!"
)


class SenderFixture(AccountFixture):
    """Delivers mail with chosen senders and header fields, and reports the rule that decided it."""

    def __init__(self, mailbox, **settings):
        super().__init__(mailbox, **settings)
        self._subject_numbers = itertools.count()

    def deliver_from(self, sender, *fields, is_spam=False, folder="INBOX", flags=()):
        """Return the message's unique subject. `fields` are prepended to its header."""
        subject = f"Message {next(self._subject_numbers)}"
        text, link = (SPAM_TEXT, "http://click1.offers.example/go") if is_spam else (HAM_TEXT, "")
        header = "".join(f"{field}\r\n" for field in fields).encode()
        self.mailbox.deliver(header + self.mail.compose(sender, subject, text, link), folder, flags)
        return subject

    def deliver_kept(self, sender, *fields, count=5):
        """Call before `learn`."""
        return [self.deliver_from(sender, *fields, flags=[SEEN]) for _ in range(count)]

    def send(self, recipient, *fields, sender="you@example.org"):
        """Append a message to Sent, and return its Message-ID."""
        message_id = f"<sent{next(self._subject_numbers)}@example.org>"
        lines = [*fields, f"From: {sender}", f"To: {recipient}", f"Message-ID: {message_id}", "", "Hello"]
        self.mailbox.deliver("\n".join(lines).encode(), "Sent", [SEEN])
        return message_id

    def decide(self, sender, *fields, is_spam=False):
        """Deliver a message and run a pass. Return the rule, after checking that the folder agrees with it."""
        subject = self.deliver_from(sender, *fields, is_spam=is_spam)
        self.run()
        self.last_subject, self.last_decision = subject, self.get_record(subject).decision
        assert self.find_folders(subject) == ["Quarantine" if self.last_decision.quarantine else "INBOX"]
        return self.last_decision.rule

    def move_and_run(self, subject, target):
        self.move_message(subject, target)
        self.run()

    def junk_new_message(self, sender, *fields):
        subject = self.deliver_from(sender, *fields)
        self.run()
        self.move_and_run(subject, "Junk")
        return subject

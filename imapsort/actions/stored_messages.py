"""Loads an account's stored mail for `imapsort evaluate --account`."""

from imapsort.config.accounts import Account
from imapsort.domain.labels import Example
from imapsort.evaluation.protocols import StoredMessage
from imapsort.policy.labeling import INFERRED_SPAM
from imapsort.sync.session import open_reader


def load_stored_messages(account: Account) -> list[StoredMessage]:
    """Return the learned examples and the quarantined mail, which is never learned, oldest first."""
    with open_reader(account) as session:
        examples = {example.id: example for example in session.training.iterate_examples()}
        records = session.messages.get_by_id(session.training.list_parsed_ids())
        quarantined = [
            record for record in records.values() if record.decision and record.decision.quarantine and not record.label
        ]
        parsed_messages = session.training.load_parsed_messages(record.identity for record in quarantined)
    messages = [
        StoredMessage(Example(record.id, parsed_messages[record.identity], INFERRED_SPAM, record.received), False, True)
        for record in quarantined
        if record.identity in parsed_messages and record.id not in examples
    ]
    messages += [
        StoredMessage(
            examples[record.id], True, record.decision.quarantine if record.decision else None, record.correction
        )
        for record in records.values()
        if record.id in examples
    ]
    return sorted(messages, key=lambda message: (message.example.received, message.example.id))

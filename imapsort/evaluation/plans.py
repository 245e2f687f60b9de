"""Selection of the protocol for the mail that the user named."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from imapsort.domain.labels import LabelConfidence
from imapsort.errors import ImapsortError
from imapsort.evaluation.account import Outcome, Settings
from imapsort.evaluation.corpus import concatenate_examples, read_history, read_index
from imapsort.evaluation.protocols import (
    StoredMessage,
    cross_validate,
    replay_examples,
    replay_stored_messages,
    train_then_test,
)
from imapsort.evaluation.simulation import simulate_corrections


class Plan(NamedTuple):
    title: str
    outcomes: Iterable[Outcome]
    max_outcome_count: int
    is_online: bool  # Whether the account learns during the evaluation.


def plan_corpus(
    directory: Path, training_directories: Sequence[Path], settings: Settings, *, uses_corrections: bool
) -> Plan:
    arrivals = read_index(directory)
    if training_directories:
        history = concatenate_examples(map(read_index, training_directories))
    else:
        history = read_history(directory)
    source = f"{len(history):,} messages from {', '.join(map(str, training_directories)) or 'its history'}"
    if uses_corrections:
        title = f"{directory}, with a simulated user's corrections" + (
            f", after learning {source}." if history else "."
        )
        return Plan(title, simulate_corrections(history, arrivals, settings), len(arrivals), True)
    if history:
        title = f"{directory}, after learning {source}."
        return Plan(title, train_then_test(history, arrivals, settings), len(arrivals), False)
    title = f"{directory}, replayed: each message judged, then learned."
    return Plan(title, replay_examples(arrivals, settings), len(arrivals), True)


def plan_folds(directories: Sequence[Path], settings: Settings) -> Plan:
    if len({directory.resolve() for directory in directories}) < len(directories):
        raise ImapsortError(
            "A directory is named twice, so it would be tested on its training mail.", "Name each once."
        )
    folds = [read_index(directory) for directory in directories]
    title = f"{len(folds)} corpora, each judged after learning the others."
    return Plan(title, cross_validate(folds, settings), sum(map(len, folds)), False)


def plan_account(name: str, messages: Sequence[StoredMessage], settings: Settings) -> Plan:
    """Test the mail that the account has sorted or, if that includes no spam yet, the mail that it learned from."""
    if len({message.example.label.spam for message in messages}) < 2:
        raise ImapsortError(
            f"Account {name} does not yet have both wanted mail and spam.", "Run `imapsort learn` first."
        )
    # Unread mail in the Inbox is too often spam to count as ham.
    labeled = [message for message in messages if message.example.label.confidence > LabelConfidence.WEAK]
    sorted_messages = [message for message in labeled if message.was_quarantined is not None]
    spam_decisions = [bool(message.was_quarantined) for message in sorted_messages if message.example.label.spam]
    if spam_decisions:
        tested = sorted_messages
        lost_count = sum(bool(message.was_quarantined) for message in tested if not message.example.label.spam)
        title = (
            f"Account {name}: {len(tested):,} messages that it has sorted, replayed in time order.\n"
            f"At the time it caught {sum(spam_decisions):,} of their {len(spam_decisions):,} spam, "
            f"and you rescued {lost_count:,}.\n"
            "Quarantined mail that you did not rescue counts as spam, so wanted mail that you overlooked there is\n"
            "not known. Nor is spam that you deleted or left unread in the Inbox."
        )
    else:
        tested = labeled
        title = (
            f"Account {name}: {len(tested):,} learned messages, replayed in time order. It has sorted no spam yet.\n"
            "The replay starts with no spam learned, so new spam is likely to be caught more often than this.\n"
            "Your folders are taken as the truth, so misfiled mail shows up as mistakes."
        )
    title += "\nNot replayed: unread Inbox mail, and the trust that your sent mail grants."
    outcomes = replay_stored_messages(messages, {message.example.id for message in tested}, settings)
    return Plan(title, outcomes, len(tested), True)

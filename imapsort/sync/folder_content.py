"""Check the content of ordinary folders, and exclude those that do not hold ham."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from imapsort.domain.folders import INBOX, ContentExclusion, FolderRole, FolderState
from imapsort.domain.labels import Example
from imapsort.domain.messages import MessageRecord
from imapsort.domain.options import LearnerOptions
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.imap.connection import Connection
from imapsort.imap.roles import Layout
from imapsort.policy import folder_content
from imapsort.policy.labeling import INFERRED_HAM, INFERRED_SPAM
from imapsort.sync.backfill import backfill_folders
from imapsort.sync.folders import exclude_folder, find_configured_folders
from imapsort.sync.progress import ignore_progress
from imapsort.sync.session import AccountSession
lazy from imapsort.classifier.spam import SpamClassifier

_MAX_REFERENCE_SIZE = 200  # Of each class.

type _Samples = Mapping[str, Sequence[ParsedMessage]]


def check_folder_contents(
    session: AccountSession, connection: Connection, layout: Layout, *, after_backfill: bool
) -> bool:
    """Check the folders that are new or have changed much. Return whether any was excluded."""
    folders = session.folders.get_folders()
    due = {
        name
        for name, folder in folders.items()
        if folder.role is FolderRole.FILED
        and folder_content.is_content_check_due(folder, after_backfill=after_backfill)
    }
    if not due or not (due := due - find_configured_folders(session.account, layout)):
        return False
    rescued = {name: _load_unreviewed_rescues(session, name) for name in due}
    # A folder beyond the backfill's limit teaches nothing, so its content matters only once mail is rescued into it.
    if unread := [name for name in due if folders[name].is_unsampled and rescued[name]]:
        backfill_folders(session, connection, unread, folder_content.MAX_SAMPLE_SIZE, ignore_progress)
    exclusions = {name: ContentExclusion.DELETED_MAIL for name in due if _are_purged(session, rescued[name])}
    samples = {name: _load_sample(session, name) for name in sorted(due - exclusions.keys())}
    samples = {name: sample for name, sample in samples.items() if len(sample) >= folder_content.MIN_SAMPLE_SIZE}
    if samples:
        exclusions |= _score_samples(session, folders, samples)
    with session.transaction():
        for name in due:
            folder = folders[name]
            if name in exclusions:
                exclude_folder(session, folder, exclusions[name])
                continue
            is_unsampled = name not in samples and session.folders.count_locations(name) < folder.count
            checked = replace(folder, checked_uidnext=folder.uidnext, checked_count=folder.count)
            session.folders.save_folder(replace(checked, is_unsampled=is_unsampled))
    return bool(exclusions)


def _score_samples(
    session: AccountSession, folders: Mapping[str, FolderState], samples: _Samples
) -> dict[str, ContentExclusion]:
    """The base model clears most folders. The rest are scored by a model that also knows the account's other mail."""
    base_scores = _compute_scores([], [], samples)
    suspects = {
        name: sample
        for name, sample in samples.items()
        if not folder_content.is_clear_ham(folders[name], base_scores[name])
    }
    if not suspects:
        return {}
    ham = _load_reference(session, [INBOX, *sorted(samples.keys() - suspects.keys())], spam=False)
    spam = _load_reference(session, [name for name, item in folders.items() if item.role is FolderRole.JUNK], spam=True)
    # With more spam than ham, the model takes everything that is addressed to the user for spam.
    scores = _compute_scores(ham, folder_content.select_sample(spam, len(ham)), suspects)
    return {
        name: exclusion
        for name in suspects
        if (exclusion := folder_content.find_content_exclusion(folders[name], scores[name]))
    }


def _compute_scores(
    ham: Sequence[ParsedMessage], spam: Sequence[ParsedMessage], samples: _Samples
) -> dict[str, list[float]]:
    labelled = [*((message, INFERRED_HAM) for message in ham), *((message, INFERRED_SPAM) for message in spam)]
    classifier = SpamClassifier(LearnerOptions())  # The score limits hold for the default method only.
    classifier.fit(Example(index, message, label, 0) for index, (message, label) in enumerate(labelled, 1))
    return {name: [item.score for item in classifier.classify_messages(sample)] for name, sample in samples.items()}


def _load_unreviewed_rescues(session: AccountSession, folder: str) -> list[MessageRecord]:
    records = session.messages.get_by_id(session.folders.list_corrected_ids(folder)).values()
    return [record for record in records if folder_content.is_unreviewed_rescue(record.correction)]


def _are_purged(session: AccountSession, rescued: Sequence[MessageRecord]) -> bool:
    locations = session.folders.get_locations(record.id for record in rescued)
    return folder_content.are_rescues_purged([record for record in rescued if not locations[record.id]], len(rescued))


def _load_sample(session: AccountSession, folder: str) -> list[ParsedMessage]:
    evidence = folder_content.select_evidence(_load_records(session, folder, _MAX_REFERENCE_SIZE))
    return _load_messages(session, folder_content.select_sample(evidence, folder_content.MAX_SAMPLE_SIZE))


def _load_reference(session: AccountSession, folders: Sequence[str], *, spam: bool) -> list[ParsedMessage]:
    records = [
        record
        for folder in folders
        for record, _ in _load_records(session, folder, _MAX_REFERENCE_SIZE)
        if record.label and record.label.spam == spam
    ]
    return _load_messages(session, folder_content.select_sample(records, _MAX_REFERENCE_SIZE))


def _load_records(session: AccountSession, folder: str, limit: int) -> list[tuple[MessageRecord, int]]:
    """Return an even sample of the folder's tracked messages, with their flags."""
    uids = folder_content.select_sample(list(session.folders.get_flags_by_uid(folder)), limit)
    flags_by_id = dict(session.folders.get_messages_by_uid(folder, uids).values())
    return [(record, flags_by_id[record.id]) for record in session.messages.get_by_id(flags_by_id).values()]


def _load_messages(session: AccountSession, records: Sequence[MessageRecord]) -> list[ParsedMessage]:
    return list(session.training.load_parsed_messages(record.identity for record in records).values())

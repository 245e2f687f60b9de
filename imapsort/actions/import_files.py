"""Learns from mail that is saved on disk (`learn --from`)."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from imapsort.batching import batch_by_size
from imapsort.classifier.spam import MAX_EXAMPLES
from imapsort.domain.labels import Label, LabelConfidence
from imapsort.errors import ImapsortError
from imapsort.imap.folder_names import ExclusionReason, find_exclusion_reason, find_special_use
from imapsort.parsing.export_metadata import ExportMetadata, read_export_metadata
from imapsort.parsing.files import SavedMessage, list_message_files, log_skipped_file, read_files
from imapsort.parsing.fingerprint import compute_fingerprint
from imapsort.storage.database import begin_unsynced_transaction
from imapsort.sync.duplicates import resolve_identities
from imapsort.sync.parse_pool import ParseResult, parse_batches
from imapsort.sync.progress import Progress
from imapsort.sync.session import AccountSession
from imapsort.sync.staging import import_labels
from imapsort.sync.training import update_model

# A user has checked so few messages one by one. A larger collection contains misfiled mail, like any folder.
_MAX_EXPLICIT_MESSAGES = 20


class SkipReason(StrEnum):
    """Each value follows a count, as in "Skipped 3 marked as spam"."""

    SPAM = "marked as spam"
    NOT_SPAM = "not marked as spam"
    TRASH = "in the trash"
    SENT = "sent by you"
    DRAFT = "saved as a draft"
    DELETED = "marked as deleted"
    OVER_LIMIT = "older than the limit"
    NOT_MAIL = "not in a mail format"


_SKIP_REASONS_BY_SPECIAL_USE = frozendict(
    junk=SkipReason.SPAM, trash=SkipReason.TRASH, sent=SkipReason.SENT, drafts=SkipReason.DRAFT
)


class ImportSummary(NamedTuple):
    imported_count: int  # Distinct messages, including those that were known or are staged.
    staged_count: int
    skipped_counts: dict[str, int]  # By SkipReason value.


class _ImportedMessage(NamedTuple):
    fingerprint: str
    received: float
    raw: bytes


def learn_files(
    session: AccountSession, paths: Sequence[Path], *, spam: bool, limit: int | None, progress: Progress
) -> ImportSummary:
    """Label the newest `limit` eligible messages. The files are read twice, to keep their text out of memory."""
    now = session.clock()
    progress("Looking through the files", 0, 0)
    files_by_root = {str(path): list_message_files(str(path)) for path in paths}
    received_by_name, skipped_counts = _select_messages(files_by_root, spam, limit or MAX_EXAMPLES, now)
    if not received_by_name:
        raise _build_empty_import_error(paths, skipped_counts, spam)
    is_explicit = len(received_by_name) <= _MAX_EXPLICIT_MESSAGES
    label = Label(spam, LabelConfidence.EXPLICIT if is_explicit else LabelConfidence.INFERRED)
    identities = _store_messages(session, files_by_root, received_by_name, progress)
    progress("Learning", 0, 0)
    with session.transaction():
        records = [record for record in session.messages.get_by_identity(identities).values() if not record.is_digest]
        staged_count = import_labels(session, records, label)
        session.state.update(imported_at=session.state.read().imported_at or now)
    update_model(session, force_refit=True)
    return ImportSummary(len(records), staged_count, dict(skipped_counts))


def find_skip_reason(metadata: ExportMetadata, *, spam: bool, export_has_junk_folder: bool) -> SkipReason | None:
    """Return why a message must not be learned with the label `spam`, or None if it may be."""
    folder_reasons = set(map(_classify_folder, metadata.folder_names))
    if metadata.is_deleted:
        return SkipReason.DELETED
    if metadata.is_draft:
        return SkipReason.DRAFT
    if SkipReason.SPAM in folder_reasons or metadata.is_junk:
        return None if spam else SkipReason.SPAM
    for reason in (SkipReason.TRASH, SkipReason.DRAFT, SkipReason.SENT):
        if reason in folder_reasons:
            return reason
    # An export with a Junk folder is a whole mailbox, whose other folders hold ham.
    is_ham = metadata.is_junk is False or (export_has_junk_folder and bool(metadata.folder_names))
    return SkipReason.NOT_SPAM if spam and is_ham else None


@lru_cache(maxsize=1024)
def _classify_folder(name: str) -> SkipReason | None:
    if special_use := find_special_use(name):
        return _SKIP_REASONS_BY_SPECIAL_USE[special_use]
    if exclusion_reason := find_exclusion_reason(name):
        return SkipReason.TRASH if exclusion_reason is ExclusionReason.TRASH_NAME else SkipReason.SPAM
    return None


def _select_messages(
    files_by_root: Mapping[str, list[str]], spam: bool, limit: int, now: float
) -> tuple[dict[str, float], Counter[str]]:
    """Return the arrival time of each selected message by its name, and the skipped counts."""
    skipped_counts: Counter[str] = Counter()

    def report_skipped(cause: str) -> None:
        log_skipped_file(cause)
        skipped_counts[SkipReason.NOT_MAIL.value] += 1

    exports = [
        (root, message.name, read_export_metadata(message, root))
        for root, message in _read_exports(files_by_root, report_skipped)
    ]
    roots_with_junk = {
        root for root, _, metadata in exports if SkipReason.SPAM in map(_classify_folder, metadata.folder_names)
    }
    eligible = []
    for index, (root, name, metadata) in enumerate(exports):
        if reason := find_skip_reason(metadata, spam=spam, export_has_junk_folder=root in roots_with_junk):
            skipped_counts[reason.value] += 1
        else:
            eligible.append((min(now, metadata.received or now), index, name))
    if len(eligible) > limit:
        skipped_counts[SkipReason.OVER_LIMIT.value] = len(eligible) - limit
    return {name: received for received, _, name in heapq.nlargest(limit, eligible)}, skipped_counts


def _store_messages(
    session: AccountSession,
    files_by_root: Mapping[str, list[str]],
    received_by_name: Mapping[str, float],
    progress: Progress,
) -> list[str]:
    """Parse and store the selected messages without labels, and return their identities."""
    messages = (
        _ImportedMessage(compute_fingerprint(message.raw), received_by_name[message.name], message.raw)
        for _, message in _read_exports(files_by_root, log_skipped_file)
        if message.name in received_by_name
    )
    identities: list[str] = []
    read_count = 0
    for batch in parse_batches(batch_by_size(messages, lambda message: len(message.raw)), len(received_by_name)):
        identities += _store_batch(session, batch)
        read_count += len(batch)
        progress("Reading the files", read_count, len(received_by_name))
    return identities


def _store_batch(session: AccountSession, batch: Sequence[tuple[_ImportedMessage, ParseResult]]) -> list[str]:
    identities = resolve_identities(session, {message.fingerprint: result for message, result in batch})
    messages = {identities[message.fingerprint]: (message.received, result) for message, result in reversed(batch)}
    known_records = session.messages.get_by_identity(messages)
    with begin_unsynced_transaction(session.database):  # The files can be read again. The labels' commit syncs it.
        session.training.save_parsed_messages({identity: result.packed for identity, (_, result) in messages.items()})
        for identity, (received, result) in reversed(messages.items()):
            if identity not in known_records:
                session.save(result.build_record(identity, received))
    return list(messages)


def _read_exports(
    files_by_root: Mapping[str, list[str]], report_skipped: Callable[[str], None]
) -> Iterator[tuple[str, SavedMessage]]:
    for root, files in files_by_root.items():
        for message in read_files(files, {root}, report_skipped):
            yield root, message


def _build_empty_import_error(paths: Sequence[Path], skipped_counts: Counter[str], spam: bool) -> ImapsortError:
    names = ", ".join(map(str, paths))
    if skipped_counts.keys() <= {SkipReason.NOT_MAIL}:
        return ImapsortError(f"There is no mail in {names}.", "Name an mbox, a Maildir or .eml files.")
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped_counts.items())
    return ImapsortError(
        f"Nothing in {names} can be learned as {'spam' if spam else 'ham'}: {reasons}.",
        "Check --as. A .eml file that you name by itself is learned whatever its marks.",
    )

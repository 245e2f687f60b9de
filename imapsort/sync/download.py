"""Download and identify messages, and cache the parsed text of new ones."""

from collections.abc import Generator, Iterable, Iterator, Sequence

from imapsort.batching import estimate_workload
from imapsort.domain.folders import FolderRole, FolderState
from imapsort.domain.messages import MessageLocation, MessageMetadata, MessageRecord
from imapsort.domain.scans import FetchedMessage
from imapsort.imap.connection import Connection
from imapsort.imap.content import (
    MAX_SMALL_MESSAGE_BYTES,
    SCORING_PART_BYTES,
    TRAINING_PART_BYTES,
    MessageContent,
    fetch_prefixes,
    fetch_texts,
)
from imapsort.parsing.fingerprint import PREFIX_BYTES
from imapsort.storage.database import begin_unsynced_transaction
from imapsort.sync.parse_pool import parse_batches
from imapsort.sync.senders import record_sent_messages
from imapsort.sync.session import AccountSession

type _FetchedBatch = list[FetchedMessage]


def download_messages(
    session: AccountSession,
    connection: Connection,
    folder: FolderState,
    messages: Sequence[MessageMetadata],
    *,
    expect_new: bool,
    for_classification: bool = False,
) -> Iterator[_FetchedBatch]:
    """Yield batches from the selected folder. Unless `expect_new`, a prefix is fetched first to identify each."""
    downloader = _Downloader(session, folder, for_classification)
    cached = downloader.find_cached(message.server_id for message in messages if message.server_id)
    yield [downloader.locate_record(item, cached[item.server_id]) for item in messages if item.server_id in cached]
    messages = [message for message in messages if message.server_id not in cached]
    if folder.role is FolderRole.SENT:
        yield from map(downloader.read_sent, fetch_prefixes(connection, messages))
        return
    if not expect_new:
        messages = yield from downloader.identify_prefixes(fetch_prefixes(connection, messages))
    part_bytes = SCORING_PART_BYTES if for_classification else TRAINING_PART_BYTES
    yield from downloader.parse_and_cache(
        fetch_texts(connection, messages, part_bytes), estimate_parse_workload(messages)
    )


def estimate_parse_workload(messages: Iterable[MessageMetadata]) -> int:
    """Most of a large message is attachments, which are not downloaded."""
    return estimate_workload(min(message.size, MAX_SMALL_MESSAGE_BYTES) for message in messages)


def download_resumably(
    session: AccountSession,
    connection: Connection,
    folder: FolderState,
    messages: Sequence[MessageMetadata],
    *,
    expect_new: bool,
    for_classification: bool = False,
) -> Iterator[_FetchedBatch]:
    """Like `download_messages`, but each batch is stored, so that a later call downloads only the remainder."""
    stored = session.folders.load_downloads(folder)
    if folder.role is not FolderRole.SENT:  # Maintenance may have pruned a parsed message meanwhile.
        identities = session.training.find_parsed_identities(item.record.identity for item in stored.values())
        stored = {uid: item for uid, item in stored.items() if item.record.identity in identities}
    yield [stored[item.uid]._replace(location=_build_location(folder, item)) for item in messages if item.uid in stored]
    remaining = [message for message in messages if message.uid not in stored]
    for batch in download_messages(
        session, connection, folder, remaining, expect_new=expect_new, for_classification=for_classification
    ):
        with begin_unsynced_transaction(session.database):
            session.folders.save_downloads(folder, batch)
        yield batch


class _Downloader:
    def __init__(self, session: AccountSession, folder: FolderState, for_classification: bool) -> None:
        self._session = session
        self._folder = folder
        self._for_classification = for_classification

    def locate_record(self, message: MessageMetadata, record: MessageRecord, header_date: float = 0) -> FetchedMessage:
        return FetchedMessage(_build_location(self._folder, message), record, header_date)

    def find_cached(self, identities: Iterable[str]) -> dict[str, MessageRecord]:
        """Return the records whose text need not be downloaded again."""
        records = self._session.messages.get_by_identity(self._session.training.find_parsed_identities(identities))
        # A message with no folder yet has not been searched for trusted words.
        return {key: record for key, record in records.items() if record.folder or not self._for_classification}

    def identify_prefixes(
        self, batches: Iterable[list[MessageContent]]
    ) -> Generator[_FetchedBatch, None, list[MessageMetadata]]:
        """Return the new messages that are longer than their prefix, and yield all others."""
        truncated = []
        for batch in batches:
            cached = self.find_cached(content.identity for content in batch)
            yield [
                self.locate_record(item.metadata, cached[item.identity]) for item in batch if item.identity in cached
            ]
            new = [content for content in batch if content.identity not in cached]
            truncated += [content.metadata for content in new if _may_be_truncated(content)]
            yield from self.parse_and_cache([[content for content in new if not _may_be_truncated(content)]], len(new))
        return truncated

    def parse_and_cache(self, batches: Iterable[list[MessageContent]], message_count: int) -> Iterator[_FetchedBatch]:
        session, folder, now = self._session, self._folder, self._session.clock()
        digest_fingerprints = session.state.get_digest_fingerprints()
        # Exchange rewrites appended messages, so there only the UID identifies a digest.
        digest_uids = session.state.get_digest_uids(folder.uidvalidity) if folder.role is FolderRole.INBOX else set()
        trusted_words = session.account.trusted_words if self._for_classification else None
        for batch in parse_batches(batches, message_count, trusted_words):
            with begin_unsynced_transaction(session.database):
                session.training.save_parsed_messages({content.identity: result.packed for content, result in batch})
            fetched = []
            for content, result in batch:
                is_digest = content.fingerprint in digest_fingerprints or content.metadata.uid in digest_uids
                record = result.build_record(content.identity, min(content.metadata.received, now), is_digest=is_digest)
                fetched.append(self.locate_record(content.metadata, record, result.header_date))
            yield fetched

    def read_sent(self, batch: Sequence[MessageContent]) -> _FetchedBatch:
        """The text of outgoing mail is not stored."""
        record_sent_messages(self._session, batch)
        return [
            self.locate_record(
                content.metadata, MessageRecord(identity=content.identity, received=content.metadata.received)
            )
            for content in batch
        ]


def _build_location(folder: FolderState, message: MessageMetadata) -> MessageLocation:
    return MessageLocation(folder.name, folder.role, message.uid, message.flags, message.size, message.received)


def _may_be_truncated(content: MessageContent) -> bool:
    # RFC822.SIZE may be an estimate, and up to 1,000 bytes of an incomplete last line are dropped from a prefix.
    return max(content.metadata.size, len(content.raw) + 1000) > PREFIX_BYTES

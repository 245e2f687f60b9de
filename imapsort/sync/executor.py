"""Send moves to the server. Each intent is committed first, and the next scan determines its result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from imapsort.domain.folders import FolderState
from imapsort.domain.messages import DELETED, HANDLED_FLAGS, MessageLocation, MessageRecord
from imapsort.domain.moves import MoveIntent, MoveReason, ReportedCopy
from imapsort.errors import TransientError
from imapsort.imap import moves
from imapsort.imap.connection import Connection, FolderStatus
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.metadata import fetch_flags
from imapsort.imap.syntax import split_uid_set
from imapsort.policy.move_recovery import ExpungeStep, MoveStep, UndeleteStep
from imapsort.sync.session import AccountSession

_MAX_REJECTIONS = 20

type _SourcesByMessage = dict[int, list[MessageLocation]]


class MoveSender:
    """Starts the moves to several targets, which share one SELECT and one pipelined STATUS."""

    def __init__(self, session: AccountSession, connection: Connection, targets: Sequence[str]) -> None:
        self._session = session
        self._connection = connection
        self._by_copy = moves.needs_copy_fallback(connection)
        self._unused_statuses = connection.fetch_statuses(targets)
        self._selected_folder = ""
        self.identities_by_copy: dict[ReportedCopy, str] = {}

    def start_moves(self, records: Sequence[MessageRecord], target: str, reason: MoveReason) -> None:
        """Move each message out of its current folder. One that is already in `target` is skipped."""
        folders = self._session.folders.get_folders()
        identities = {record.id: record.identity for record in records}
        rejections: list[CommandRejectedError] = []
        for source, sources in _group_by_source(self._session, records, target).items():
            self._select_source(folders[source])
            queue = list(_split_batches(sources))
            while queue and len(rejections) < _MAX_REJECTIONS:
                batch = queue.pop()
                try:
                    copies = self._move_batch(batch, folders[source], target, reason)
                except CommandRejectedError as rejection:
                    # Bisect, so that one message that is over quota or expunged does not block the others.
                    rejections.append(rejection)
                    entries, middle = list(batch.items()), len(batch) // 2
                    queue += [dict(entries[:middle]), dict(entries[middle:])] if middle else []
                else:
                    self.identities_by_copy |= {copy: identities[message_id] for copy, message_id in copies.items()}
        if failures := [rejection for rejection in rejections if "[EXPUNGEISSUED]" not in rejection.cause]:
            raise failures[0]

    def _select_source(self, folder: FolderState) -> None:
        if folder.name != self._selected_folder:
            self._selected_folder = ""  # A failed SELECT leaves no folder selected.
            moves.select_writable(self._connection, folder)
            self._selected_folder = folder.name

    def _move_batch(
        self, batch: _SourcesByMessage, source: FolderState, target: str, reason: MoveReason
    ) -> dict[ReportedCopy, int]:
        """Return the message id of each copy that a MOVE reports."""
        # A status serves one batch, because that batch changes the target's UIDNEXT.
        status = self._unused_statuses.pop(target, None) or self._connection.fetch_statuses([target]).get(target)
        if status is None:
            raise TransientError(f"The server no longer has the folder {target}.", "Try again.")
        if not (batch := self._drop_handled_messages(batch, reason)):
            return {}
        self._save_intents(batch, source, target, status, reason)
        try:
            new_uids = moves.transfer_messages(self._connection, _list_uids(batch), target, by_copy=self._by_copy)
        except CommandRejectedError:
            if self._by_copy:  # A rejected COPY has no effect, whereas a rejected MOVE may have moved some messages.
                with self._session.transaction():
                    for message_id in batch:
                        self._session.intents.delete(message_id)
            raise
        if self._by_copy:  # The source is expunged only after the copy's content has been identified.
            return {}
        return {
            ReportedCopy(target, *new_uids[location.uid], location.size, location.received): message_id
            for message_id, locations in batch.items()
            for location in locations
            if location.uid in new_uids
        }

    def _drop_handled_messages(self, batch: _SourcesByMessage, reason: MoveReason) -> _SourcesByMessage:
        """The user may have read or deleted a message since the scan."""
        flags = fetch_flags(self._connection, _list_uids(batch))
        blocking_flags = HANDLED_FLAGS if reason.is_automatic else DELETED
        return {
            message_id: locations
            for message_id, locations in batch.items()
            if not any(flags.get(location.uid, DELETED) & blocking_flags for location in locations)
        }

    def _save_intents(
        self, batch: _SourcesByMessage, source: FolderState, target: str, status: FolderStatus, reason: MoveReason
    ) -> None:
        session = self._session
        with session.transaction():
            for message_id, locations in batch.items():
                intent = MoveIntent(
                    message_id=message_id,
                    reason=reason,
                    source=source.name,
                    source_uidvalidity=source.uidvalidity,
                    target=target,
                    target_uidvalidity=status.uidvalidity,
                    target_uidnext=status.uidnext,
                    location_count=len(locations),
                    by_copy=self._by_copy,
                )
                session.intents.save(intent)
            session.folders.save_locations(
                {key: [replace(item, is_move_source=True) for item in locations] for key, locations in batch.items()}
            )


def execute_move_steps(
    session: AccountSession, connection: Connection, steps: Sequence[tuple[MoveIntent, MoveStep]]
) -> None:
    folders = session.folders.get_folders()
    to_undelete = (location for _, step in steps if isinstance(step, UndeleteStep) for location in step.locations)
    for name, uids in _group_uids(to_undelete).items():
        moves.unmark_deleted(connection, folders[name], uids)

    expunges = [(intent, step) for intent, step in steps if isinstance(step, ExpungeStep)]
    required_uids = _group_uids(location for _, step in expunges for location in step.required)
    live_uids = {name: moves.find_live_uids(connection, folders[name], uids) for name, uids in required_uids.items()}
    verified = [
        (intent, step)
        for intent, step in expunges
        if all(location.uid in live_uids[location.folder] for location in step.required)
    ]
    with session.transaction():
        for intent, step in verified:
            session.intents.save(replace(intent, stage=step.stage))
    for name, uids in _group_uids(location for _, step in verified for location in step.redundant).items():
        moves.expunge_messages(connection, folders[name], uids)


def _group_by_source(
    session: AccountSession, records: Sequence[MessageRecord], target: str
) -> dict[str, _SourcesByMessage]:
    sources_by_folder: dict[str, _SourcesByMessage] = defaultdict(dict)
    moving_ids, locations = (
        session.intents.list_message_ids(),
        session.folders.get_locations(record.id for record in records),
    )
    for record in records:
        live = [location for location in locations[record.id] if location.is_live]
        candidates = [location.folder for location in live if location.role is record.role]
        if record.folder and candidates and record.id not in moving_ids and all(item.folder != target for item in live):
            source = record.folder.name if record.folder.name in candidates else candidates[0]
            sources_by_folder[source][record.id] = [location for location in live if location.folder == source]
    return sources_by_folder


def _split_batches(sources: Mapping[int, list[MessageLocation]]) -> Iterator[_SourcesByMessage]:
    ids_by_uid = {locations[0].uid: message_id for message_id, locations in sources.items()}
    for uids in split_uid_set(ids_by_uid):
        yield {ids_by_uid[uid]: sources[ids_by_uid[uid]] for uid in uids}


def _list_uids(batch: _SourcesByMessage) -> list[int]:
    return [location.uid for locations in batch.values() for location in locations]


def _group_uids(locations: Iterable[MessageLocation]) -> dict[str, list[int]]:
    uids_by_folder = defaultdict(list)
    for location in locations:
        uids_by_folder[location.folder].append(location.uid)
    return uids_by_folder

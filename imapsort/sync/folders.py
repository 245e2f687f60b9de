"""Keep the stored folders consistent with the server's folder list and the configuration."""

from collections.abc import Mapping

from msgspec.structs import replace

from imapsort.config.accounts import Account
from imapsort.domain.corrections import CorrectionKind
from imapsort.domain.folders import INBOX, SPAM_ROLES, ContentExclusion, FolderRole, FolderState
from imapsort.domain.labels import LabelState
from imapsort.domain.messages import SortState
from imapsort.imap.changes import build_initial_state
from imapsort.imap.connection import Connection, FolderStatus
from imapsort.imap.metadata import fetch_metadata, fetch_newest_uids
from imapsort.imap.roles import Layout
from imapsort.policy.corrections import revert_correction
from imapsort.policy.old_mail import start_migration
from imapsort.sync.session import AccountSession

_NEWEST_INBOX_COUNT = 1000
_EXCLUSION_CLAUSES = frozendict(
    {
        ContentExclusion.SPAM: "most of its mail looks like spam",
        ContentExclusion.DELETED_MAIL: "it seems to be where mail goes to be deleted",
    }
)


def initialize_folders(session: AccountSession, connection: Connection, layout: Layout) -> None:
    """At the first connection, store the checkpoints before which mail is training data and is never moved."""
    state, account = session.state.read(), session.account
    mailbox = f"{account.username} at {account.host}".lower()
    if state.mailbox == mailbox:
        return
    now = session.clock()
    statuses = connection.fetch_statuses([name for name in layout.roles if name != INBOX])
    others = [build_initial_state(_build_state(name, layout), status, now) for name, status in statuses.items()]
    inbox = build_initial_state(_build_state(INBOX, layout), connection.select(INBOX), now)
    newest = fetch_metadata(connection, fetch_newest_uids(connection, inbox.count, _NEWEST_INBOX_COUNT))
    newest = [message for message in newest if message.uid < inbox.uidnext]
    # `learn --from` makes no connection, but counts as the first `learn`: mail that arrived after it is new.
    while newest and not state.mailbox and 0 < state.imported_at < newest[-1].received:
        inbox = replace(inbox, uidnext=newest.pop().uid, count=inbox.count - 1)
    inbox = replace(inbox, latest_arrival=min(now, max((message.received for message in newest), default=0)))

    if previous := session.folders.get_folders().get(INBOX):
        inbox = start_migration(
            previous,
            inbox,
            tracked_count=session.folders.count_locations(INBOX),
            last_scan_at=max(state.last_pass_at, previous.flags_read_at),
        )

    with session.transaction():
        # If the account now names another mailbox, the stored UIDs are invalid there. The labels are kept.
        for message_id in session.intents.get_all():
            session.intents.delete(message_id)
        for record in session.messages.list_pending():
            session.save(replace(record, sort_state=SortState.SETTLED))
        for name in session.folders.get_folders():
            session.folders.delete_folder(name)
        for folder in [inbox, *others]:
            session.folders.save_folder(folder)
        session.state.update(mailbox=mailbox, backfill_complete=False)


def track_move_target(session: AccountSession, connection: Connection, name: str) -> None:
    """Scan a folder such as Trash while moves to it are unfinished, so that each copy can be verified."""
    if name not in session.folders.get_folders():
        folder = FolderState(name=name, role=FolderRole.IGNORED)
        session.folders.save_folder(build_initial_state(folder, connection.select(name), session.clock()))


def reconcile_folders(
    session: AccountSession, layout: Layout, statuses: Mapping[str, FolderStatus]
) -> list[FolderState]:
    """Apply renames, deletions and role changes. Return every folder to scan, the Inbox first."""
    stored = session.folders.get_folders()
    move_targets = {intent.target for intent in session.intents.get_all().values()} & layout.ignored
    with session.transaction():
        for name in [name for name in layout.roles if name not in stored and name in statuses]:
            if renamed := _find_renamed_folder(statuses[name], stored, layout, statuses):
                role = FolderRole.QUARANTINE if renamed.role in SPAM_ROLES else renamed.role
                stored[name] = replace(stored.pop(renamed.name), name=name, role=role)
                session.folders.rename_folder(renamed.name, stored[name])
        for name in stored.keys() - layout.roles.keys() - move_targets:
            if name in layout.ignored and stored[name].role is not FolderRole.QUARANTINE:
                _remove_inferred_labels(session, stored[name])
                _revert_rescues(session, stored[name])
            session.folders.delete_folder(name)
        excluded = {
            name for name, folder in stored.items() if folder.exclusion and layout.roles.get(name) is FolderRole.FILED
        }
        if excluded:
            excluded -= find_configured_folders(session.account, layout)
        folders = [
            _update_role(session, stored.get(name), _build_state(name, layout))
            for name in layout.roles
            if name not in excluded
        ]
    return folders + [stored[name] for name in move_targets if name in stored]


def find_configured_folders(account: Account, layout: Layout) -> set[str]:
    """Return the folders that the user has declared to hold ham, which overrides the content check."""
    return {
        name for item in (*(account.ham_folders or ()), *account.sort_folders) if (name := layout.find_folder(item))
    }


def exclude_folder(session: AccountSession, folder: FolderState, exclusion: ContentExclusion) -> None:
    """Stop scanning the folder, and take back what was learned from it. Runs in the caller's transaction."""
    _remove_inferred_labels(session, folder)
    _revert_rescues(session, folder)
    session.folders.save_folder(
        replace(folder, role=FolderRole.IGNORED, holds_ham=False, exclusion=exclusion, is_unsampled=False)
    )


def list_excluded_folders(session: AccountSession) -> dict[str, str]:
    """Return, by server name, a clause that completes "It is left out because ..."."""
    folders = session.folders.get_folders().values()
    return {folder.name: _EXCLUSION_CLAUSES[folder.exclusion] for folder in folders if folder.exclusion}


def _build_state(name: str, layout: Layout) -> FolderState:
    return FolderState(name=name, role=layout.roles[name], holds_ham=name in layout.ham_folders)


def _find_renamed_folder(
    status: FolderStatus, stored: Mapping[str, FolderState], layout: Layout, statuses: Mapping[str, FolderStatus]
) -> FolderState | None:
    """A renamed folder keeps its UIDVALIDITY. Its old name is either absent, or belongs to a recreated folder."""
    matches = [folder for folder in stored.values() if folder.uidvalidity == status.uidvalidity]
    if len(matches) != 1:  # Some servers use one UIDVALIDITY for all folders.
        return None
    (folder,) = matches
    is_recreated = folder.name in statuses and statuses[folder.name].uidvalidity != folder.uidvalidity
    return folder if folder.uidnext <= status.uidnext and (is_recreated or folder.name not in layout.roles) else None


def _update_role(session: AccountSession, stored: FolderState | None, configured: FolderState) -> FolderState:
    if stored is None:
        session.folders.save_folder(configured)
        return configured
    if stored.role is FolderRole.QUARANTINE and configured.role is FolderRole.FILED:
        # A renamed or deconfigured quarantine still holds spam, not rescued mail.
        configured = replace(configured, role=FolderRole.QUARANTINE, holds_ham=False)
    elif (stored.role, stored.holds_ham) != (configured.role, configured.holds_ham):
        if stored.role is not configured.role or stored.holds_ham:
            _remove_inferred_labels(session, stored)
        session.state.update(backfill_complete=False)
    updated = replace(stored, role=configured.role, holds_ham=configured.holds_ham, exclusion=None)
    if updated != stored:
        session.folders.save_folder(updated)
    return updated


def _remove_inferred_labels(session: AccountSession, folder: FolderState) -> None:
    """The folder's earlier role was wrong, and so are the labels inferred from it."""
    uids = session.folders.get_flags_by_uid(folder.name)
    message_ids = [message_id for message_id, _ in session.folders.get_messages_by_uid(folder.name, uids).values()]
    is_inbox = folder.name == INBOX
    for record in session.messages.get_by_id(message_ids).values():
        # Mail that was archived from the Inbox of a label server has no other location than All Mail.
        is_only_here = (
            folder.role is FolderRole.ALL_MAIL and len(session.folders.get_locations([record.id])[record.id]) == 1
        )
        is_filed_here = record.folder is not None and record.folder.name == folder.name
        is_rescued = record.correction is not None and record.correction.kind is CorrectionKind.RESCUE
        if (is_filed_here or is_only_here) and not record.has_explicit_label and not is_rescued:
            unlabelled = replace(record, label=None, label_state=LabelState.FINAL, correction=None, batch_id=None)
            session.save(unlabelled if is_inbox else replace(unlabelled, folder=None))
    if not is_inbox:  # The Inbox is always tracked. Other folders are read again by the next backfill.
        session.folders.delete_locations(folder.name, uids)


def _revert_rescues(session: AccountSession, folder: FolderState) -> None:
    """A move into a folder that does not hold ham was a deletion, even if the message has since been purged."""
    for record in session.messages.get_by_id(session.folders.list_corrected_ids(folder.name)).values():
        if record.correction and record.correction.kind is CorrectionKind.RESCUE:
            origin = record.correction.previous_folder
            session.save(replace(revert_correction(record), folder=origin, sort_state=SortState.SETTLED))

"""Match new messages with stored ones whose header has since been rewritten."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from imapsort.domain.messages import DELETED, MessageLocation, MessageRecord
from imapsort.domain.moves import MoveIntent
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.scans import FolderScan
from imapsort.domain.time import DAY
from imapsort.policy.duplicates import get_content_key, is_moved_copy
from imapsort.storage.serialization import deserialize_parsed_message
from imapsort.sync.parse_pool import ParseResult
from imapsort.sync.session import AccountSession


def resolve_identities(session: AccountSession, results: Mapping[str, ParseResult]) -> dict[str, str]:
    """Map each fingerprint in `results` to the identity under which to store its message.

    That is the identity of a stored message or an earlier result with the same content key, or else the fingerprint.
    """
    stored_identities = session.messages.get_by_identity(results).keys()
    new_records = [result.build_record(key, 0) for key, result in results.items() if key not in stored_identities]
    candidates = _load_candidates(session, new_records, float("-inf"), float("inf"))
    identities_by_key = {get_content_key(message): record.identity for record, message in candidates}
    counts = Counter(_get_summary(record) for record in [*new_records, *(record for record, _ in candidates)])
    identities = {fingerprint: fingerprint for fingerprint in results}
    for record in new_records:
        message = counts[_get_summary(record)] > 1 and deserialize_parsed_message(results[record.identity].packed)
        if message and (key := get_content_key(message)):
            identities[record.identity] = identities_by_key.setdefault(key, record.identity)
    return identities


def match_rewritten_copies(
    session: AccountSession, scans: Sequence[FolderScan], intents: Mapping[int, MoveIntent], last_pass_at: float
) -> list[FolderScan]:
    """Return `scans` with the stored record in each fetched message that is a rewritten copy of it."""
    fetched = [message for scan in scans for message in scan.fetched]
    unknown = [message for message in fetched if not message.record.id and message.record.sender]
    if not unknown:
        return list(scans)
    dates = [message.location.received for message in unknown]
    # A record's date is capped at the local time, which may be behind the server's.
    candidates = _load_candidates(session, [message.record for message in unknown], min(dates) - DAY, max(dates))
    originals: defaultdict[Hashable, list[MessageRecord]] = defaultdict(list)
    for record, parsed_message in candidates:
        if key := get_content_key(parsed_message):
            originals[key].append(record)
    summaries = {_get_summary(record) for record, _ in candidates}
    unknown = [message for message in unknown if _get_summary(message.record) in summaries]
    stored_identities = session.messages.get_by_identity(message.record.identity for message in unknown).keys()
    parsed_messages = session.training.load_parsed_messages(
        {item.record.identity for item in unknown} - stored_identities
    )
    locations = session.folders.get_locations(record.id for record, _ in candidates)
    fetched_identities = {message.record.identity for message in fetched if message.location.is_live}
    scans_by_folder = {scan.before.name: scan for scan in scans}

    matches = {}
    for message in unknown:
        if (parsed := parsed_messages.get(message.record.identity)) is None:
            continue
        for original in originals.get(get_content_key(parsed), ()):
            if is_moved_copy(
                message.location,
                original,
                has_received_field=bool(parsed.route),
                stored_locations=locations[original.id],
                is_original_present=original.identity in fetched_identities
                or any(_is_still_live(item, scans_by_folder.get(item.folder)) for item in locations[original.id]),
                intent=intents.get(original.id),
                last_pass_at=last_pass_at,
            ):
                matches[message.location] = message._replace(record=original)
    return [scan._replace(fetched=[matches.get(item.location, item) for item in scan.fetched]) for scan in scans]


def _get_summary(record: MessageRecord) -> tuple[str, str]:
    return record.sender, record.subject


def _load_candidates(
    session: AccountSession, records: Sequence[MessageRecord], min_received: float, max_received: float
) -> list[tuple[MessageRecord, ParsedMessage]]:
    """Return the stored messages that share their sender and subject with one of `records`."""
    stored = session.messages.list_by_summary(set(map(_get_summary, records)), min_received, max_received)
    parsed_messages = session.training.load_parsed_messages(record.identity for record in stored)
    return [(record, parsed_messages[record.identity]) for record in stored if record.identity in parsed_messages]


def _is_still_live(location: MessageLocation, scan: FolderScan | None) -> bool:
    if scan is None:
        return location.is_live
    return location.uid not in scan.expunged_uids and not scan.flags_by_uid.get(location.uid, location.flags) & DELETED

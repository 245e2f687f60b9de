"""Find the Inbox arrivals that the user may have rescued from Junk before a pass saw them there.

Such a message leaves a gap in Junk's UIDs. So does spam that the user deleted, which must not disable sorting.
"""

from collections.abc import Collection, Sequence

from imapsort.domain.messages import MessageMetadata
from imapsort.domain.scans import FolderScan
from imapsort.policy.scan_limits import ARRIVAL_LIMIT

MIN_SAVE_DELAY_SECONDS = 30  # A SAVEDATE this long after INTERNALDATE shows a move.

_MAX_RESCUES = 5  # More gaps than this in one absence are deletions.
_MAX_RESCUES_FROM_EMPTY_JUNK = 2  # Without an older message in Junk, a rescue looks the same as emptying it.
_MAX_CANDIDATES_PER_GAP = 20
_DATE_TOLERANCE_SECONDS = 60


def list_uid_gaps(scan: FolderScan) -> list[int]:
    """Return the UIDs that were assigned and expunged between the two checkpoints."""
    if scan.before.uidvalidity not in (0, scan.after.uidvalidity):
        return []
    existing_uids = {message.uid for message in scan.arrived} | scan.after.unreadable.keys()
    first_uid = max(scan.before.uidnext, scan.after.uidnext - ARRIVAL_LIMIT.message_count)
    return [uid for uid in range(first_uid, scan.after.uidnext) if uid not in existing_uids]


def select_possible_rescues(
    inbox: FolderScan,
    junk: FolderScan,
    reordered_uids: Collection[int],
    *,
    traced_uids: Collection[int],
    is_user_active: bool,
) -> set[int]:
    """Return the Inbox UIDs to leave alone. `reordered_uids` are the arrivals whose date already shows a move.

    `traced_uids` are the arrivals whose source is known, which explain no gap.
    `is_user_active` means that the last pass was minutes ago, so few messages are at stake.
    """
    gaps = list_uid_gaps(junk)
    if not gaps:
        return set()
    min_date, max_date = _get_date_range(inbox, junk, gaps)
    untraced = (message for message in inbox.arrived if message.uid not in traced_uids)
    candidates = [message for message in untraced if min_date <= message.received <= max_date]
    moved_uids = {message.uid for message in candidates if message.uid in reordered_uids}
    moved_uids |= _select_saved_late(inbox, candidates, len(gaps))
    unexplained_count = len(gaps) - len(moved_uids)
    if unexplained_count <= 0 or (not is_user_active and unexplained_count > _get_max_rescue_count(junk, gaps)):
        return moved_uids
    ranked_uids = [uid for uid in _rank_by_idle_time(candidates) if uid not in moved_uids]
    return moved_uids | set(ranked_uids[: unexplained_count * _MAX_CANDIDATES_PER_GAP])


def _get_date_range(inbox: FolderScan, junk: FolderScan, gaps: Sequence[int]) -> tuple[float, float]:
    """Junk's UIDs are in order of delivery, so the neighbours of the gaps bound the INTERNALDATE of what is missing."""
    if inbox.expunged_uids or list_uid_gaps(inbox):  # Mail that was moved from the Inbox to Junk breaks that order.
        return float("-inf"), float("inf")
    earlier_dates = [message.received for message in junk.arrived if message.uid < gaps[0]]
    later_dates = [message.received for message in junk.arrived if message.uid > gaps[-1]]
    return (
        max(earlier_dates, default=float("-inf")) - _DATE_TOLERANCE_SECONDS,
        next(iter(later_dates), float("inf")) + _DATE_TOLERANCE_SECONDS,
    )


def _select_saved_late(inbox: FolderScan, candidates: Sequence[MessageMetadata], gap_count: int) -> set[int]:
    late_uids = {
        message.uid
        for message in candidates
        if inbox.save_dates.get(message.uid, 0) - message.received >= MIN_SAVE_DELAY_SECONDS
    }
    # A fetcher that appends mail with its original date makes every message look moved.
    is_exceptional = len(late_uids) <= max(_MAX_RESCUES_FROM_EMPTY_JUNK, len(inbox.arrived) // 2)
    return late_uids if is_exceptional and len(late_uids) <= gap_count else set()


def _get_max_rescue_count(junk: FolderScan, gaps: Sequence[int]) -> int:
    """Emptying Junk removes every older message as well, whereas a rescue leaves them."""
    older_count = junk.after.count - sum(message.uid > gaps[-1] for message in junk.arrived)
    if older_count:
        return _MAX_RESCUES
    return 0 if junk.before.count else _MAX_RESCUES_FROM_EMPTY_JUNK


def _rank_by_idle_time(messages: Sequence[MessageMetadata]) -> list[int]:
    """A rescued message is in date order only if no mail arrived before its rescue, which a long pause makes likely."""
    next_dates = [*(message.received for message in messages[1:]), float("inf")]
    idle_seconds = {item.uid: date - item.received for item, date in zip(messages, next_dates, strict=False)}
    return sorted(idle_seconds, key=lambda uid: (idle_seconds[uid], uid), reverse=True)

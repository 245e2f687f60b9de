"""Notices for `status` about spam that is getting through, and sort folders that are missing."""

from imapsort.domain.corrections import CorrectionKind
from imapsort.domain.events import EventType
from imapsort.domain.time import DAY
from imapsort.policy.health import WINDOW_DAYS, RecentActivity, diagnose_activity
from imapsort.sync.session import AccountSession
from imapsort.sync.sort_folders import list_filing_problems


def get_health_notices(session: AccountSession) -> list[str]:
    since = session.clock() - WINDOW_DAYS * DAY
    counts = session.events.count_by_type(since)
    # Reports of mail from before the first `learn` have no decision, and are not misses.
    missed_decisions = [
        record.decision
        for record in session.messages.list_corrected(since)
        if record.decision
        and record.correction
        and record.correction.is_effective
        and record.correction.kind is CorrectionKind.REPORT
    ]
    activity = RecentActivity(
        caught_count=counts[EventType.QUARANTINED],
        missed_decisions=missed_decisions,
        rescue_count=counts[EventType.RESCUED],
        deleted_count=session.messages.count_deleted_from_strangers(since),
        learned_spam_count=session.state.read().spam,
    )
    return diagnose_activity(activity) + list_filing_problems(session)

"""Diagnose why spam is getting through, from the counts of recent decisions and corrections."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from imapsort.domain.decisions import Decision, Rule
from imapsort.text import format_count

WINDOW_DAYS = 14
MIN_SAMPLE_COUNT = 10  # Fewer messages cannot show a trend.
MIN_CATCH_RATE = 0.5
AMPLE_SPAM_COUNT = 100
DELETIONS_PER_REPORT = 3  # Above this ratio, deleting is the user's usual response to spam.


class RecentActivity(NamedTuple):
    """All but the last field cover WINDOW_DAYS."""

    caught_count: int
    missed_decisions: Sequence[Decision]  # One for each new message that the user reported as spam.
    rescue_count: int
    deleted_count: int  # Deleted unread, from senders with no ham.
    learned_spam_count: int


def diagnose_activity(activity: RecentActivity) -> list[str]:
    """Return notices for the user. They hold no mail text."""
    notices, missed_count = [], len(activity.missed_decisions)
    spam_count = activity.caught_count + missed_count
    if missed_count >= MIN_SAMPLE_COUNT and activity.caught_count < MIN_CATCH_RATE * spam_count:
        notices.append(
            f"It caught only {activity.caught_count:,} of {spam_count:,} spam messages in the last {WINDOW_DAYS} days. "
            + _explain_misses(activity)
        )
    if activity.deleted_count >= max(MIN_SAMPLE_COUNT, DELETIONS_PER_REPORT * missed_count):
        notices.append(
            f"You deleted {format_count(activity.deleted_count, 'unread message')} from unknown senders in the last "
            f"{WINDOW_DAYS} days. Deleting teaches next to nothing: move spam to Junk instead, to have more caught."
        )
    return notices


def _explain_misses(activity: RecentActivity) -> str:
    rules = Counter(decision.rule for decision in activity.missed_decisions)
    match rules.most_common(1)[0][0]:
        case Rule.HANDLED | Rule.PLACED:
            return "You got to most of the rest first. It sorts only while this machine is awake and not paused."
        case Rule.HELD:
            return "Moves were on hold."
        case Rule.UNTRAINED:
            return "It had too little mail to learn from."
        case Rule.TRUSTED_WORD:
            return "Most of the rest held a trusted word: `imapsort trust list` shows them."
        case Rule.LOW_SCORE if activity.rescue_count >= MIN_SAMPLE_COUNT:
            return (
                f"It has also learned {activity.rescue_count:,} rescued messages as wanted. "
                "If some were spam, move them to Junk: `imapsort log --moves` lists them."
            )
        case Rule.LOW_SCORE if activity.learned_spam_count < AMPLE_SPAM_COUNT:
            return f"It knows only {activity.learned_spam_count:,} of your spam messages. Keep moving spam to Junk."
        case Rule.LOW_SCORE:
            return (
                "The rest resembled mail that it learned as wanted. "
                "`imapsort sweep` lists spam that lies in your Inbox. Keep moving spam to Junk."
            )
    return "A sender rule let most of the rest through: `imapsort trust list` shows the trusted senders."

import pytest

from imapsort.domain.decisions import Decision, Rule
from imapsort.policy.health import RecentActivity, diagnose_activity

HEALTHY = RecentActivity(caught_count=90, missed_decisions=[], rescue_count=0, deleted_count=0, learned_spam_count=300)


@pytest.mark.parametrize(
    ("rule", "fields", "expected"),
    [
        (Rule.LOW_SCORE, {}, "imapsort sweep"),
        (Rule.LOW_SCORE, {"rescue_count": 20}, "20 rescued messages"),
        (Rule.LOW_SCORE, {"learned_spam_count": 25}, "only 25 of your spam"),
        (Rule.HANDLED, {}, "awake"),
        (Rule.HELD, {}, "on hold"),
        (Rule.TRUSTED_WORD, {}, "trusted word"),
        (Rule.TRUSTED_SENDER, {}, "sender rule"),
    ],
)
def test_collapsed_catch_names_its_cause(rule, fields, expected):
    (notice,) = diagnose_activity(HEALTHY._replace(caught_count=2, missed_decisions=[Decision(rule)] * 18, **fields))
    assert "2 of 20" in notice and expected in notice


@pytest.mark.parametrize(
    ("caught_count", "missed_count", "deleted_count", "notice_count"),
    [(90, 10, 0, 0), (0, 9, 0, 0), (90, 0, 9, 0), (90, 0, 10, 1), (90, 10, 15, 0), (0, 10, 30, 2)],
)
def test_notices_need_enough_evidence(caught_count, missed_count, deleted_count, notice_count):
    missed = [Decision(Rule.LOW_SCORE)] * missed_count
    activity = HEALTHY._replace(caught_count=caught_count, missed_decisions=missed, deleted_count=deleted_count)
    assert len(diagnose_activity(activity)) == notice_count

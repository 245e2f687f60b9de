import pytest

from imapsort.policy.staging import LabelChange, select_implausible_changes


def build_changes(contradicting=0, agreeing=0, sender_count=100, time=0):
    flags = [True] * contradicting + [False] * agreeing
    return [LabelChange(f"sender{index % sender_count}", time, flag) for index, flag in enumerate(flags)]


ONE_BY_ONE = [LabelChange(f"sender{time}", time, True) for time in range(8)]
SCATTERED_MISSES = [LabelChange(f"sender{time}", time, time % 4 == 0) for time in range(40)]


@pytest.mark.parametrize(
    ("changes", "stage_minority", "staged_count"),
    [
        (build_changes(3), True, 0),
        (build_changes(7), True, 0),
        (build_changes(8), False, 8),
        (build_changes(13, 2), False, 15),
        (build_changes(20, sender_count=2), True, 0),
        (build_changes(50, sender_count=1), False, 50),
        (build_changes(10, 90), False, 0),
        (build_changes(10, 90), True, 10),
        (build_changes(100) + build_changes(0, 1, time=60), False, 100),
        (ONE_BY_ONE, False, 8),
        (SCATTERED_MISSES, False, 0),
    ],
)
def test_select_implausible_changes(changes, stage_minority, staged_count):
    assert len(select_implausible_changes(changes, stage_minority=stage_minority)) == staged_count

"""Simulate nights on which the user handles Junk from a phone while imapsort's machine sleeps.

Usage: python benchmarks/rescues.py

Reports how often a rescued message is treated as new mail, and how much delivered mail is left unsorted.
"""

import random
from collections import Counter
from typing import NamedTuple

from imapsort.domain.folders import FolderRole, FolderState
from imapsort.domain.messages import MessageMetadata
from imapsort.domain.scans import FolderScan
from imapsort.domain.time import HOUR
from imapsort.policy.provenance import Provenance, infer_provenance

NIGHT_COUNT = 10_000
NIGHT_SECONDS = 8 * HOUR
MEAN_INBOX_INTERVAL = HOUR
MEAN_JUNK_INTERVAL = 2 * HOUR
OLD_MESSAGE_COUNT = 50


class Habit(NamedTuple):
    """Each night one new message leaves Junk. It is deleted unless the user rescues it."""

    description: str
    rescues: bool = False
    empties_junk: bool = False


HABITS = (
    Habit("rescues one message", rescues=True),
    Habit("empties Junk", empties_junk=True),
    Habit("rescues one, then empties Junk", rescues=True, empties_junk=True),
    Habit("deletes one new spam"),
)


def draw_delivery_times(generator: random.Random, mean_interval: float) -> list[float]:
    times = [generator.expovariate(1 / mean_interval)]
    while times[-1] < NIGHT_SECONDS:
        times.append(times[-1] + generator.expovariate(1 / mean_interval))
    return times[:-1]


def build_scan(role: FolderRole, first_uid: int, dates: list[float | None], old_count: int) -> FolderScan:
    """`dates` has the INTERNALDATE for each assigned UID, or None if it was expunged."""
    arrived = [MessageMetadata(uid, 0, 0, date) for uid, date in enumerate(dates, first_uid) if date is not None]
    before = FolderState(name=role, role=role, uidvalidity=1, uidnext=first_uid, count=OLD_MESSAGE_COUNT)
    uidnext, count = first_uid + len(dates), old_count + len(arrived)
    after = FolderState(name=role, role=role, uidvalidity=1, uidnext=uidnext, count=count)
    return FolderScan(before, after, arrived, [], set(), {})


def simulate_night(generator: random.Random, habit: Habit, has_savedate: bool) -> Counter[str]:
    handled_date, action_time = sorted(generator.uniform(0, NIGHT_SECONDS) for _ in range(2))
    junk_dates = [
        None if date == handled_date or (habit.empties_junk and date < action_time) else date
        for date in sorted([*draw_delivery_times(generator, MEAN_JUNK_INTERVAL), handled_date])
    ]
    deliveries = [(date, date) for date in draw_delivery_times(generator, MEAN_INBOX_INTERVAL)]
    arrivals = sorted(deliveries + [(action_time, handled_date)] * habit.rescues)  # SAVEDATE and INTERNALDATE.
    inbox = build_scan(FolderRole.INBOX, 1000, [date for _, date in arrivals], OLD_MESSAGE_COUNT)
    if has_savedate:
        inbox = inbox._replace(save_dates={uid: saved for uid, (saved, _) in enumerate(arrivals, 1000)})
    junk = build_scan(FolderRole.JUNK, 100, junk_dates, 0 if habit.empties_junk else OLD_MESSAGE_COUNT)
    provenances, _ = infer_provenance(inbox, [junk], [], now=NIGHT_SECONDS, seconds_since_pass=NIGHT_SECONDS)
    counts = Counter(delivered=len(deliveries))
    for message in inbox.arrived:
        is_sorted = provenances[message.uid] is Provenance.DELIVERED
        if message.received == handled_date:
            counts["unprotected"] += is_sorted
        else:
            counts["unsorted"] += not is_sorted
    return counts


def main() -> None:
    print("habit | SAVEDATE | rescues treated as new mail | deliveries left unsorted")
    for habit in HABITS:
        for has_savedate in (True, False):
            generator = random.Random(1)
            totals = sum((simulate_night(generator, habit, has_savedate) for _ in range(NIGHT_COUNT)), Counter[str]())
            unprotected = f"{totals['unprotected'] / NIGHT_COUNT:.1%}" if habit.rescues else "-"
            unsorted = f"{totals['unsorted'] / totals['delivered']:.1%}"
            print(habit.description, "yes" if has_savedate else "no", unprotected, unsorted, sep=" | ")


if __name__ == "__main__":
    main()

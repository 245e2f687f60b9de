"""A protocol in which the account learns only what a live one would: from late, incomplete and sometimes wrong acts."""

import heapq
import random
from collections import deque
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

from imapsort.domain.corrections import Correction, CorrectionKind
from imapsort.domain.decisions import Decision
from imapsort.domain.folders import FolderRole
from imapsort.domain.labels import Example, Label, LabelState
from imapsort.domain.messages import MessageRecord
from imapsort.domain.options import Method
from imapsort.domain.time import DAY
from imapsort.evaluation.account import LabelUpdate, Outcome, Settings, SimulatedAccount
from imapsort.evaluation.corpus import concatenate_examples
from imapsort.policy import labeling
from imapsort.policy.circuit_breaker import KEPT_WINDOW, is_circuit_breaker_open

SLIP_RATE = 0.02  # The share of acts that are the opposite of what the user intended.
SLIP_REVERSAL_RATE = 0.5


class Act(Enum):
    RESCUE = auto()
    JUNK_UNREAD = auto()
    READ_AND_JUNK = auto()
    READ_AND_KEEP = auto()
    LEAVE_IN_QUARANTINE = auto()
    DELETE_UNREAD = auto()
    IGNORE = auto()  # Left unread, or never noticed.
    REVERSE_MOVE = auto()


# The probability of each act, by is_spam and is_quarantined.
ACT_PROBABILITIES = frozendict(
    {
        (False, False): {Act.READ_AND_KEEP: 0.7, Act.DELETE_UNREAD: 0.15, Act.IGNORE: 0.15},
        (False, True): {Act.RESCUE: 0.8, Act.IGNORE: 0.2},
        (True, False): {
            Act.READ_AND_JUNK: 0.4,
            Act.JUNK_UNREAD: 0.4,
            Act.READ_AND_KEEP: 0.05,
            Act.DELETE_UNREAD: 0.1,
            Act.IGNORE: 0.05,
        },
        (True, True): {Act.LEAVE_IN_QUARANTINE: 1.0},
    }
)
OPPOSITE_ACTS = frozendict(
    {
        Act.READ_AND_KEEP: Act.READ_AND_JUNK,
        Act.READ_AND_JUNK: Act.READ_AND_KEEP,
        Act.JUNK_UNREAD: Act.READ_AND_KEEP,
        Act.RESCUE: Act.LEAVE_IN_QUARANTINE,
        Act.LEAVE_IN_QUARANTINE: Act.RESCUE,
    }
)
# Seconds from arrival until the act takes effect. The other acts have no effect.
ACT_DELAYS = frozendict(
    {
        Act.RESCUE: 3 * DAY,
        Act.DELETE_UNREAD: DAY,
        Act.JUNK_UNREAD: DAY,
        Act.READ_AND_JUNK: DAY,
        Act.READ_AND_KEEP: labeling.IMPLICIT_LABEL_DELAY_SECONDS,
    }
)


class ScheduledAct(NamedTuple):
    time: float
    example_id: int  # With `time`, a unique sort key.
    act: Act
    example: Example
    decision: Decision | None


def simulate_corrections(
    history: Sequence[Example], arrivals: Sequence[Example], settings: Settings, slip_rate: float = SLIP_RATE
) -> Iterator[Outcome]:
    """Learn `history`, then classify `arrivals` a day at a time. Their true labels decide only what the user does."""
    simulation = _Simulation(SimulatedAccount(settings, concatenate_examples([history])))
    for day, group in groupby(concatenate_examples([arrivals], len(history)), lambda example: example.received // DAY):
        simulation.apply_due_acts(day * DAY)
        examples = list(group)
        outcomes = simulation.account.decide_examples(
            examples, is_circuit_breaker_open=simulation.check_circuit_breaker()
        )
        for example, outcome in zip(examples, outcomes, strict=True):
            for scheduled_act in schedule_acts(example, outcome, slip_rate):
                heapq.heappush(simulation.queue, scheduled_act)
                if scheduled_act.act is Act.READ_AND_KEEP:
                    simulation.account.mark_read(example)
            yield outcome


def schedule_acts(example: Example, outcome: Outcome, slip_rate: float) -> Iterator[ScheduledAct]:
    # One seed for each message, so that different methods and slip rates meet the same user.
    generator = random.Random(example.id)
    probabilities = ACT_PROBABILITIES[outcome.is_spam, outcome.is_quarantined]
    (act,) = generator.choices(list(probabilities), list(probabilities.values()))
    time, intended_act, is_reversed = example.received, act, False
    if act in OPPOSITE_ACTS and generator.random() < slip_rate:
        act, is_reversed = OPPOSITE_ACTS[act], generator.random() < SLIP_REVERSAL_RATE
    if act in ACT_DELAYS:
        time += ACT_DELAYS[act]
        yield ScheduledAct(time, example.id, act, example, outcome.decision)
    if is_reversed:
        # A move is reversed by moving the message back, and an omitted move by making it.
        is_move = act in (Act.RESCUE, Act.READ_AND_JUNK)
        yield ScheduledAct(
            time + DAY, example.id, Act.REVERSE_MOVE if is_move else intended_act, example, outcome.decision
        )


class _Simulation:
    def __init__(self, account: SimulatedAccount) -> None:
        self.account = account
        self.queue: list[ScheduledAct] = []
        self._retained: deque[Example | None] = deque(maxlen=KEPT_WINDOW)  # None for one that is not disputed.

    def apply_due_acts(self, now: float) -> None:
        due_acts = []
        while self.queue and self.queue[0].time <= now:
            due_acts.append(heapq.heappop(self.queue))
        self.account.apply_updates([self._build_update(scheduled_act) for scheduled_act in due_acts])

    def check_circuit_breaker(self) -> bool:
        disputed = [example.parsed_message for example in self._retained if example]
        disputed_count = sum(prediction.spam for prediction in self.account.classifier.classify_messages(disputed))
        return is_circuit_breaker_open(disputed_count, len(self._retained))

    def _build_update(self, scheduled_act: ScheduledAct) -> LabelUpdate:
        time, _, act, example, decision = scheduled_act
        if act in (Act.READ_AND_JUNK, Act.JUNK_UNREAD) and example in self._retained:
            self._retained.remove(example)  # It was retained by a slip.
        if act is Act.DELETE_UNREAD:
            has_ham = example.parsed_message.sender in self.account.ham_senders
            is_labeled = self.account.classifier.options.method == Method.SVM and not has_ham
            return LabelUpdate(example, labeling.infer_label_from_deletion(decision) if is_labeled else None)
        if act is Act.REVERSE_MOVE:
            return LabelUpdate(example, None)
        if act is Act.READ_AND_KEEP:
            return LabelUpdate(example, self._retain_example(example, decision))
        if act is Act.RESCUE:
            kind, origin, destination = CorrectionKind.RESCUE, FolderRole.QUARANTINE, FolderRole.INBOX
        else:
            kind, origin, destination = CorrectionKind.REPORT, FolderRole.INBOX, FolderRole.JUNK
        label = labeling.infer_label_from_move(origin, destination, read=act is not Act.JUNK_UNREAD)
        return LabelUpdate(example, label, Correction(kind=kind, created_at=time, label=label) if label else None)

    def _retain_example(self, example: Example, decision: Decision | None) -> Label | None:
        (prediction,) = self.account.classifier.classify_messages([example.parsed_message])
        sender = example.parsed_message.sender
        record = labeling.apply_retention_label(
            MessageRecord(identity="", decision=decision),
            labeling.INFERRED_HAM,
            scores_as_spam=prediction.spam,
            is_read=True,
            is_own_mail=False,
            is_known_sender=bool(sender) and sender in self.account.ham_senders,
        )
        self._retained.append(example if record.label_state is LabelState.DISPUTED else None)
        return record.label

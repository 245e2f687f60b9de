"""An account's status: recent counts, the pause, and everything that awaits the user."""

from datetime import date, datetime, time, timedelta

from msgspec import Struct

from imapsort.config.accounts import Account
from imapsort.domain.batches import Batch
from imapsort.domain.events import EventType
from imapsort.domain.folders import FolderRole
from imapsort.storage.account_state import AccountState
from imapsort.sync.session import AccountSession, open_session
from imapsort.text import format_count, format_timestamp, quote_argument
lazy from imapsort.actions.batches import describe_batch
lazy from imapsort.actions.health import get_health_notices

RECENT_DAYS = 30
INDEFINITE_PAUSE = 253_402_214_400.0  # 9999-12-31. JSON has no infinity.
CIRCUIT_BREAKER_NOTICE = (
    "Moves are on hold, because too much of the mail that you recently read and kept looks like spam to the filter. "
    "Junk or delete those that are spam, and flag those that you want: `imapsort sweep` lists them. "
    "The hold then ends with the next pass."
)


class BatchNotice(Struct, frozen=True):
    id: int
    kind: str
    message_count: int
    text: str  # Includes the commands that resolve the batch, and no mail text.


class Status(Struct, frozen=True):
    """The field names are JSON keys. The counts from `judged` to `missed` cover RECENT_DAYS."""

    account: str
    service_running: bool
    service_needs_restart: bool
    last_pass: float | None
    paused_until: float | None
    learned_ham: int
    learned_spam: int
    in_quarantine: int
    judged: int
    caught: int
    filed: int
    rescued: int
    missed: int
    problem: str
    advice: str
    notices: list[str]
    batches: list[BatchNotice]


class Day(Struct, frozen=True):
    day: date
    caught: int
    rescued: int
    missed: int


def build_status(session: AccountSession, *, service_running: bool, service_needs_restart: bool = False) -> Status:
    state, now = session.state.read(), session.clock()
    counts = session.events.count_by_type(_get_window_start(now))
    return Status(
        account=session.account.name,
        service_running=service_running,
        service_needs_restart=service_needs_restart,
        last_pass=state.last_pass_at or None,
        paused_until=get_pause_end(state, now),
        learned_ham=state.ham,
        learned_spam=state.spam,
        in_quarantine=session.messages.count_by_role(FolderRole.QUARANTINE),
        judged=counts[EventType.KEPT] + counts[EventType.QUARANTINED] + counts[EventType.FILED],
        caught=counts[EventType.QUARANTINED],
        filed=counts[EventType.FILED],
        rescued=counts[EventType.RESCUED],
        missed=counts[EventType.REPORTED],
        problem=state.last_error,
        advice=get_training_advice(state),
        notices=[*get_health_notices(session), *list_unreadable_notices(state)],
        batches=[build_batch_notice(session.account, batch) for batch in session.batches.list_open()],
    )


def count_events_by_day(session: AccountSession) -> list[Day]:
    """Return the daily counts, oldest first. They sum to those of build_status."""
    start = _get_window_start(session.clock())
    counts = session.events.count_by_day(start)
    event_types = (EventType.QUARANTINED, EventType.RESCUED, EventType.REPORTED)
    days = [date.fromtimestamp(start) + timedelta(days=offset) for offset in range(RECENT_DAYS)]
    return [Day(day, *(counts.get((day.isoformat(), event_type), 0) for event_type in event_types)) for day in days]


def get_training_advice(state: AccountState) -> str:
    """Return what prevents moves by score, or the empty string."""
    if not state.mailbox and not state.imported_at:
        return "Nothing has been learned yet. Run `imapsort learn`."
    shortfalls = [
        f"{format_count(count, f'more {kind} message')} (in {folder})"
        for count, kind, folder in ((state.spam_needed, "spam", "Junk"), (state.ham_needed, "wanted", "the Inbox"))
        if count
    ]
    if shortfalls:
        return (
            f"It needs {' and '.join(shortfalls)} before it can tell spam from your own mail. "
            "It goes on learning as mail comes; `imapsort learn --from` takes saved mail."
        )
    if state.mailbox and not state.backfill_complete:
        return "Learning has not finished. `imapsort learn` or `imapsort run` goes on from where it stopped."
    return CIRCUIT_BREAKER_NOTICE if state.circuit_breaker_open else ""


def list_unreadable_notices(state: AccountState) -> list[str]:
    text = f"The server would not send {format_count(state.unreadable_count, 'message')}. imapsort will try again."
    return [text] if state.unreadable_count else []


def build_batch_notice(account: Account, batch: Batch) -> BatchNotice:
    reference = quote_argument(f"{account.name}:{batch.id}")
    commands = f"Run `imapsort batch accept {reference}` or `imapsort batch discard {reference}`."
    return BatchNotice(batch.id, batch.kind, batch.message_count, f"{describe_batch(batch)} {commands}")


def pause_account(account: Account, duration_seconds: float | None = None) -> float:
    """Suspend automatic moves, and return the end of the pause. Does not wait for a pass that is in progress."""
    with open_session(account) as session:
        paused_until = INDEFINITE_PAUSE if duration_seconds is None else session.clock() + duration_seconds
        session.state.update(paused_until=min(paused_until, INDEFINITE_PAUSE))
        return session.state.read().paused_until


def resume_account(account: Account) -> bool:
    """End the pause, and return whether there was one."""
    with open_session(account) as session:
        was_paused = get_pause_end(session.state.read(), session.clock()) is not None
        session.state.update(paused_until=0)
    return was_paused


def get_pause_end(state: AccountState, now: float) -> float | None:
    return state.paused_until if now < state.paused_until else None


def format_pause(paused_until: float) -> str:
    end = "you run `imapsort resume`" if paused_until >= INDEFINITE_PAUSE else format_timestamp(paused_until)
    return f"Nothing is moved until {end}. It goes on learning."


def _get_window_start(now: float) -> float:
    """Return local midnight at the start of the last RECENT_DAYS calendar days."""
    return datetime.combine(date.fromtimestamp(now) - timedelta(days=RECENT_DAYS - 1), time.min).timestamp()

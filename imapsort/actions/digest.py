"""The digest: a summary of recent moves that is appended to the Inbox, so that it reaches every device."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
lazy from email import policy, utils
lazy from email.message import EmailMessage

from imapsort.actions.reports import list_unreviewed
from imapsort.config.accounts import Account
from imapsort.domain.events import EventType
from imapsort.domain.messages import MessageRecord
from imapsort.domain.time import DAY
from imapsort.imap import moves
from imapsort.imap.connection import Connection
from imapsort.imap.errors import CommandRejectedError
from imapsort.imap.syntax import decode_folder_name
from imapsort.parsing.fingerprint import compute_fingerprint
from imapsort.policy.reasons import format_reasons
from imapsort.sync.session import AccountSession
from imapsort.text import format_count, format_line

_PERIOD_SECONDS = frozendict(daily=DAY, weekly=7 * DAY)
_MAX_LISTED_MESSAGES = 100
_MAX_FIELD_WIDTH = 120
# Mail clients turn anything that resembles a host name into a link, even in plain text.
_LINK_PUNCTUATION_PATTERN = r"(?<=\w)[.。](?=[^\W\d]{2})|:(?=//)"


def send_digest_if_due(session: AccountSession, connection: Connection, quarantine_name: str) -> bool:
    """Append a digest if its period has elapsed and there is a move to report. Return whether one was appended."""
    account, state, now = session.account, session.state.read(), session.clock()
    if account.digest not in _PERIOD_SECONDS or abs(now - state.last_digest_at) < _PERIOD_SECONDS[account.digest]:
        return False
    events = session.events.list_events([EventType.QUARANTINED, EventType.FILED], after_id=state.last_digest_event)
    quarantined_ids = {event.message_id for event in events if event.event_type is EventType.QUARANTINED}
    filed_ids = {event.message_id for event in events if event.event_type is EventType.FILED}
    quarantined = [item for item in list_unreviewed(session) if item.id in quarantined_ids] if quarantined_ids else []
    filed = [record for record in session.messages.get_by_id(filed_ids).values() if _is_in_target_folder(record)]
    if not quarantined and not filed:
        return False
    raw = compose_digest(account, quarantined, filed, quarantine_name, now)
    # Committed before APPEND, so that after a crash the digest is neither classified nor sent twice.
    with session.transaction():
        session.state.save_digest(compute_fingerprint(raw))
        session.state.update(last_digest_at=now, last_digest_event=events[0].id)
    try:
        session.state.save_digest(compute_fingerprint(raw), *moves.append_to_inbox(connection, raw))
    except CommandRejectedError:
        session.state.update(last_digest_event=state.last_digest_event)  # The next digest covers these events.
        raise
    return True


def compose_digest(
    account: Account,
    quarantined: Sequence[MessageRecord],
    filed: Sequence[MessageRecord],
    quarantine_name: str,
    now: float,
) -> bytes:
    sections, subjects = [], []
    if quarantined:
        subjects.append(f"Quarantine: {format_count(len(quarantined), 'new message')}")
        sections += [
            f"imapsort moved {format_count(len(quarantined), 'message')} to the folder {format_line(quarantine_name)}."
            "\nThe least certain come first. If you want one, move it to the Inbox, and imapsort learns from that.",
            *_format_records(account, quarantined),
        ]
    if filed:
        subjects.append(f"Filed: {format_count(len(filed), 'new message')}")
        folder_counts = Counter(decode_folder_name(record.folder.name) for record in filed if record.folder)
        sections += [
            f"imapsort filed {_format_folder_counts(folder_counts)}."
            "\nIf one is in the wrong folder, move it, and imapsort learns from that.",
            *_format_records(account, filed),
        ]
    message = EmailMessage(policy.SMTP)
    message["From"] = f"imapsort <{account.address}>"  # Other installations do not train on this sender.
    message["To"] = account.address
    message["Subject"] = ". ".join(subjects)
    message["Date"] = utils.formatdate(now, localtime=True)
    message["Message-ID"] = utils.make_msgid(domain="imapsort.invalid")
    message["Auto-Submitted"] = "auto-generated"
    message.set_content("\n\n".join(sections), cte="quoted-printable")
    return message.as_bytes()


def _is_in_target_folder(record: MessageRecord) -> bool:
    return bool(record.folder and record.decision and record.folder.name == record.decision.target_folder)


def _format_folder_counts(folder_counts: Mapping[str, int]) -> str:
    return ", ".join(
        f"{format_count(count, 'message')} in {format_line(name)}" for name, count in sorted(folder_counts.items())
    )


def _format_records(account: Account, records: Sequence[MessageRecord]) -> list[str]:
    paragraphs = [
        f"Subject: {_escape_links(record.subject, _MAX_FIELD_WIDTH) or '(none)'}\n"
        f"From: {_escape_links(_format_sender(record)) or '(unknown)'}\n"
        f"Why: {_escape_links(format_reasons(record.decision))} (ID {account.name}:{record.id})"
        for record in records[:_MAX_LISTED_MESSAGES]
    ]
    if (omitted_count := len(records) - _MAX_LISTED_MESSAGES) > 0:
        paragraphs.append(f"And {omitted_count:,} more, which `imapsort ui` lists.")
    return paragraphs


def _format_sender(record: MessageRecord) -> str:
    address = format_line(record.sender, _MAX_FIELD_WIDTH)
    return f"{format_line(record.sender_name, _MAX_FIELD_WIDTH)} <{address}>" if record.sender_name else address


def _escape_links(text: str, width: int | None = None) -> str:
    return re.sub(_LINK_PUNCTUATION_PATTERN, r"[\g<0>]", format_line(text, width))

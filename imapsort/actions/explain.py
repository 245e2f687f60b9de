"""Explains the decision on a stored message or a typed text."""

from msgspec import Struct
from msgspec.structs import replace

from imapsort.actions import reports
from imapsort.domain.labels import Label, LabelConfidence
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from imapsort.imap.syntax import decode_folder_name
from imapsort.parsing.message import parse_message
from imapsort.parsing.text import normalize_whitespace
from imapsort.policy.reasons import format_reasons
from imapsort.sync.scoring import decide_messages
from imapsort.sync.session import AccountSession

_TOP_WORD_SAMPLES = 500  # Of each label.
_OPENING_CHARS = 600


class Weight(Struct, frozen=True):
    text: str
    weight: float  # Positive for spam.


class Opinion(Struct, frozen=True):
    """The decision of the current rules and model. The field names are --json keys."""

    spam: bool
    reason: str
    score: float
    threshold: float
    evidence: list[Weight]


class Explanation(Struct, frozen=True):
    """The field names are --json keys."""

    message: reports.Entry
    history: list[reports.Entry]
    learned_as: str
    today: Opinion | None  # None once the message's text has been pruned.
    opening: str


def build_opinion(session: AccountSession, message: ParsedMessage, limit: int = 15, stored_word: str = "") -> Opinion:
    (decision,) = decide_messages(session, [message], stored_words=[stored_word])
    evidence = [Weight(*item) for item in session.classifier.explain_score(message, limit)]
    return Opinion(decision.quarantine, format_reasons(decision), decision.score, decision.threshold, evidence)


def classify_text(session: AccountSession, subject: str, body: str, limit: int = 10) -> Opinion:
    """Decide a message that has only this subject and plain text."""
    parsed_body = parse_message(b"Content-Type: text/plain; charset=utf-8\n\n" + body.encode(errors="replace"))
    # The header above serves only the parser. As features, its fields would outweigh a short text.
    message = replace(parsed_body, subject=normalize_whitespace(subject), headers=(), parts=())
    if not (message.subject or message.text):
        raise ImapsortError("There is no text to try.", "Type a subject, a message, or both.")
    return build_opinion(session, message, limit)


def explain_message(session: AccountSession, message_id: int, limit: int = 15) -> Explanation:
    (record,) = reports.get_records(session, [message_id])
    account_name = session.account.name
    message = session.training.load_parsed_messages([record.identity]).get(record.identity)
    folder_name = (decode_folder_name(record.folder.name) or record.folder.role) if record.folder else "a file"
    return Explanation(
        message=reports.build_entry(account_name, record, f"last seen in {folder_name}"),
        history=[
            reports.build_entry(account_name, record, event.event_type, event.at)
            for event in session.events.list_message_events(message_id)
        ],
        learned_as=_format_label(record.label),
        today=build_opinion(session, message, limit, record.trusted_word) if message else None,
        opening=message.text[:_OPENING_CHARS] if message else "",
    )


def get_top_words(session: AccountSession, limit: int) -> list[Weight]:
    """The model stores only hashes, so the words come from the newest examples of each label."""
    messages = (
        example.parsed_message
        for is_spam in (True, False)
        for example in session.training.load_newest_examples(spam=is_spam, limit=_TOP_WORD_SAMPLES)
    )
    return [Weight(*item) for item in session.classifier.get_top_words(messages, limit)]


def _format_label(label: Label | None) -> str:
    if label is None:
        return "nothing"
    source = "you said so" if label.confidence is LabelConfidence.EXPLICIT else "assumed from its folder"
    return f"{'spam' if label.spam else 'wanted'} ({source})"

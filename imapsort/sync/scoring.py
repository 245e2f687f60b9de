"""Apply the rules and the model to new mail."""

from collections.abc import Sequence

from msgspec.structs import replace

from imapsort.domain.decisions import Decision
from imapsort.domain.messages import MessageRecord
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Prediction
from imapsort.policy.origins import build_origin
from imapsort.policy.rules import RuleContext, decide_message
from imapsort.policy.trust import SenderList, find_trusted_word
from imapsort.sync.predictions import load_parsed_batches
from imapsort.sync.retention import check_circuit_breaker
from imapsort.sync.session import AccountSession


def decide_messages(
    session: AccountSession,
    parsed_messages: Sequence[ParsedMessage],
    *,
    stored_words: Sequence[str] = (),
    predictions: Sequence[Prediction] = (),
    use_circuit_breaker: bool = False,
) -> list[Decision]:
    """`stored_words` are the trusted words matched at download, when the whole text was available."""
    account, classifier = session.account, session.classifier
    predictions = predictions or classifier.classify_messages(parsed_messages)
    origins = [build_origin(message) for message in parsed_messages]
    context = RuleContext(
        senders=session.senders.load_table(parsed_messages, origins),
        is_trained=classifier.readiness.ready,
        is_circuit_breaker_open=(
            use_circuit_breaker and any(item.spam for item in predictions) and check_circuit_breaker(session)
        ),
        username=account.username,
        own_addresses=session.senders.get_own_addresses(),
        trusted_senders=SenderList(account.trusted_senders),
        blocked_senders=SenderList(account.blocked_senders),
        staged_senders=session.batches.find_staged_senders({message.sender for message in parsed_messages}),
    )
    trusted_words = [
        word if word in account.trusted_words else find_trusted_word(message, account.trusted_words)
        for message, word in zip(parsed_messages, stored_words or [""] * len(parsed_messages), strict=True)
    ]
    return [
        decide_message(message, prediction, context, word, origin)
        for message, prediction, word, origin in zip(parsed_messages, predictions, trusted_words, origins, strict=True)
    ]


def decide_records(
    session: AccountSession, records: Sequence[MessageRecord], *, use_circuit_breaker: bool = False
) -> list[MessageRecord]:
    """Return the records with their decisions, unsaved. A record whose text has been pruned is omitted."""
    decided = []
    for batch, parsed_messages in load_parsed_batches(session, records):
        stored_words = [record.trusted_word for record in batch]
        decisions = decide_messages(
            session, parsed_messages, stored_words=stored_words, use_circuit_breaker=use_circuit_breaker
        )
        decided += [replace(record, decision=decision) for record, decision in zip(batch, decisions, strict=True)]
    return decided

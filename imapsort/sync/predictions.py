"""Model predictions for stored messages."""

from collections.abc import Iterable, Iterator
from itertools import batched

from imapsort.domain.messages import MessageRecord
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Prediction
from imapsort.sync.session import AccountSession

_BATCH_SIZE = 1000


def load_parsed_batches(
    session: AccountSession, records: Iterable[MessageRecord]
) -> Iterator[tuple[list[MessageRecord], list[ParsedMessage]]]:
    """Yield batches, to bound memory. A record whose text has been pruned is omitted."""
    for batch in batched(records, _BATCH_SIZE, strict=False):
        parsed_by_identity = session.training.load_parsed_messages(record.identity for record in batch)
        stored = [record for record in batch if record.identity in parsed_by_identity]
        yield stored, [parsed_by_identity[record.identity] for record in stored]


def predict_records(session: AccountSession, records: Iterable[MessageRecord]) -> dict[int, Prediction]:
    """Return the current model's prediction by message id."""
    return {
        record.id: prediction
        for batch, parsed_messages in load_parsed_batches(session, records)
        for record, prediction in zip(batch, session.classifier.classify_messages(parsed_messages), strict=True)
    }


def predict_out_of_sample(
    session: AccountSession, records: Iterable[MessageRecord], ham_quantile: float
) -> tuple[dict[int, Prediction], float]:
    """Return predictions that ignore each message's own label, and the given quantile of the ham's scores.

    The classifier must be ready, so that it has ham.
    """
    predictions = session.models.predict_held_out()
    ham_scores = sorted(predictions[message_id].score for message_id in session.classifier.list_ham_ids())
    predictions |= predict_records(session, [record for record in records if record.id not in predictions])
    return predictions, ham_scores[int(ham_quantile * (len(ham_scores) - 1))]

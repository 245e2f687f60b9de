"""Replays filed mail through the folder classifier, for `evaluate --task folders` and `folders suggest`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched, groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import msgspec

from imapsort.classifier.filing.folders import FolderClassifier, MessageLoader
from imapsort.domain.filing import FolderLabel, LabelOrigin
from imapsort.domain.folders import INBOX
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.errors import ImapsortError
from imapsort.evaluation.corpus import read_listing
from imapsort.text import format_line

INITIAL_TRAINING_COUNT = 100


class FilingOutcome(NamedTuple):
    message_id: int
    true_folder: str
    predicted_folder: str
    is_filed: bool
    is_folder_known: bool  # The classifier had learned an example of true_folder.
    batch_index: int

    @property
    def is_correct(self) -> bool:
        return self.true_folder == self.predicted_folder


class FolderMetrics(msgspec.Struct, frozen=True):
    folder: str
    messages: int  # Judged messages that belong in the folder.
    filed: int  # Judged messages that were filed into it.
    filed_correctly: int


class FilingReport(msgspec.Struct, frozen=True):
    batch: int
    filing_precision: float
    judged: int
    accuracy: float | None  # The mean over batches, without messages whose folder was unknown.
    filed: int
    filed_share: float
    precision: float | None
    folders: list[FolderMetrics]


def read_folder_corpus(directory: Path) -> list[tuple[str, ParsedMessage]]:
    """Read the `FOLDER FILE` lines of the index in `directory`."""
    index_path = directory / "index"
    corpus = [(folder, message) for _, folder, message in read_listing(index_path)]
    if len(corpus) <= INITIAL_TRAINING_COUNT:
        raise ImapsortError(
            f"{index_path} lists {len(corpus)} messages, and the first {INITIAL_TRAINING_COUNT} are only trained on.",
            "Use a larger corpus.",
        )
    return corpus


def replay_corpus(
    corpus: Sequence[tuple[str, ParsedMessage]], precision: float, batch_size: int = 1
) -> Iterator[FilingOutcome]:
    """A folder named INBOX in any letter case is the class that stays in the Inbox."""
    names = {INBOX if folder.upper() == INBOX else folder: folder for folder, _ in corpus}
    labels = {
        index: FolderLabel(folder if folder in names else INBOX, LabelOrigin.CONTENT, index)
        for index, (folder, _) in enumerate(corpus)
    }
    outcomes = replay_labels(labels, lambda ids: {index: corpus[index][1] for index in ids}, precision, batch_size)
    for outcome in outcomes:
        yield outcome._replace(
            true_folder=names[outcome.true_folder], predicted_folder=names.get(outcome.predicted_folder, INBOX)
        )


def replay_labels(
    labels: Mapping[int, FolderLabel],
    load_messages: MessageLoader,
    precision: float,
    batch_size: int = 1,
    initial_count: int = INITIAL_TRAINING_COUNT,
) -> Iterator[FilingOutcome]:
    """Train on the first `initial_count` of `labels`, then judge and learn each following batch in order."""
    classifier = FolderClassifier(label.folder for label in labels.values())
    message_ids = list(labels)
    learned = {message_id: labels[message_id] for message_id in message_ids[:initial_count]}
    known_folders = {label.folder for label in learned.values()}
    classifier.fit(learned, load_messages)
    for batch_index, batch in enumerate(batched(message_ids[initial_count:], batch_size, strict=False)):
        for message_id, message in load_messages(batch).items():
            prediction, folder = classifier.predict(message, precision), labels[message_id].folder
            yield FilingOutcome(
                message_id, folder, prediction.folder, prediction.should_file, folder in known_folders, batch_index
            )
        changes = {message_id: labels[message_id] for message_id in batch}
        learned |= changes
        known_folders.update(label.folder for label in changes.values())
        classifier.learn(changes, learned.copy, load_messages)


def summarize_outcomes(outcomes: Sequence[FilingOutcome], precision: float, batch_size: int) -> FilingReport:
    known = (outcome for outcome in outcomes if outcome.is_folder_known)
    accuracies = [
        fmean(outcome.is_correct for outcome in batch) for _, batch in groupby(known, lambda item: item.batch_index)
    ]
    filed = [outcome for outcome in outcomes if outcome.is_filed]
    return FilingReport(
        batch=batch_size,
        filing_precision=precision,
        judged=len(outcomes),
        accuracy=fmean(accuracies) if accuracies else None,
        filed=len(filed),
        filed_share=len(filed) / len(outcomes),
        precision=fmean(outcome.is_correct for outcome in filed) if filed else None,
        folders=compute_folder_metrics(outcomes),
    )


def compute_folder_metrics(outcomes: Sequence[FilingOutcome]) -> list[FolderMetrics]:
    """Return one entry for each folder, largest first."""
    message_counts = Counter(outcome.true_folder for outcome in outcomes)
    filed_counts = Counter(outcome.predicted_folder for outcome in outcomes if outcome.is_filed)
    correct_counts = Counter(outcome.true_folder for outcome in outcomes if outcome.is_filed and outcome.is_correct)
    return [
        FolderMetrics(folder, message_counts[folder], filed_counts[folder], correct_counts[folder])
        for folder, _ in (message_counts | filed_counts).most_common()
    ]


def format_report(report: FilingReport) -> str:
    protocol = "one by one" if report.batch == 1 else f"in batches of {report.batch:,}"
    lines = [
        f"Trained on {INITIAL_TRAINING_COUNT} messages, then judged and learned {report.judged:,} {protocol}.",
        f"  accuracy   {_format_share(report.accuracy)}  (leaving out messages whose folder was not yet known)",
        f"  filed      {_format_share(report.filed_share)}  ({report.filed:,} of {report.judged:,})",
        f"  precision  {_format_share(report.precision)}  (aiming at {report.filing_precision:.1%})",
        "",
        f"{'folder':<32}{'messages':>10}{'filed':>10}{'rightly':>10}",
    ]
    lines += [
        f"{format_line(row.folder, 31):<32}{row.messages:>10,}{row.filed:>10,}{row.filed_correctly:>10,}"
        for row in report.folders
    ]
    return "\n".join(lines)


def format_scores(outcomes: Sequence[FilingOutcome]) -> str:
    return "".join(
        f"{outcome.true_folder}\t{outcome.predicted_folder}\t{'filed' if outcome.is_filed else 'kept'}\n"
        for outcome in outcomes
    )


def _format_share(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"

"""Rebuilds the base model from public mail and from the model-written mail in training_data/.

    python scripts/build_base_model.py CORPUS_DIR

CORPUS_DIR has one corpus directory for each of SOURCES; docs/learner.md credits them. No other directory is read,
so a corpus on which accuracy is reported cannot reach the model. Increment BASE_MODEL_VERSION before a rebuild.
"""

import argparse
import re
import sys
import tomllib
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import sparse

from imapsort.classifier.svm.base_model import BASE_MODEL_PATH, BaseModel, serialize_base_model
from imapsort.domain.parsed_message import ParsedMessage, truncate_fields
from imapsort.errors import ImapsortError
from imapsort.evaluation.corpus import read_labeled_files
from imapsort.features.tokens import (
    BATCH_SIZE,
    BIGRAM_GROUP,
    FEATURE_COUNT,
    GROUPS,
    TERM_GROUP,
    TokenBatch,
    tokenize_messages,
)
from imapsort.parsing.message import parse_message

WRITTEN_MAIL_DIRECTORY = Path(__file__).parent.parent / "training_data"
WRITTEN_CLUSTER_SIZE = 3
MAX_CENTROID_FEATURES = 800
MIN_DOCUMENT_FREQUENCY = 2  # A feature of a single message, such as a name or an order number, is left out.
DUPLICATE_SIMILARITY = 0.6  # Messages above this cosine share one unit of weight, so that a campaign counts once.


class Source(NamedTuple):
    name: str
    cluster_size: int  # In distinct messages. It sets the source's share of the centroids.
    has_metadata: bool  # False if its headers, links and MIME structure were rebuilt or blanked.


SOURCES = (
    Source("transactional-ham", 5, True),
    Source("markup-newsletters", 5, True),
    Source("willis-political", 25, False),
    Source("cwl-spam", 5, True),
    Source("zorua-spam", 5, False),
)

# Each of these occurs in one source only, and so leaks the label.
_REDACTIONS = re.compile(r"\[removed\]|redacted(?:@redacted\.com)?,?|\ufffd", re.IGNORECASE)
_MARKDOWN = re.compile(r"\(https?://[^)\s]*\)?|-{2,}|[*_|#\[\]]+")
_RECIPIENT_HEADERS = ("to", "cc")


class Dataset(NamedTuple):
    """Messages of one class, which are clustered together."""

    messages: list[ParsedMessage]
    is_spam: bool
    source: Source


def parse_public_message(raw: bytes, source: Source) -> ParsedMessage:
    message = parse_message(raw.replace(b"hxxp", b"http").replace(b"[.]", b"."))
    text = _REDACTIONS.sub("", message.text)
    if not source.has_metadata:
        subject = _REDACTIONS.sub("", message.subject)
        return ParsedMessage(subject=subject, text=" ".join(_MARKDOWN.sub(" ", text).split()))
    headers = [(name, _REDACTIONS.sub("", value)) for name, value in message.headers if name not in _RECIPIENT_HEADERS]
    return replace(message, subject=_REDACTIONS.sub("", message.subject), text=text, headers=tuple(headers), route=())


def read_public_datasets(corpus_directory: Path) -> Iterator[Dataset]:
    for source in SOURCES:
        files = list(read_labeled_files(corpus_directory / source.name / "index"))
        for is_spam in {is_spam for is_spam, _ in files}:
            yield Dataset(
                [parse_public_message(raw, source) for label, raw in files if label == is_spam], is_spam, source
            )


def read_written_datasets() -> Iterator[Dataset]:
    """Senders and links are not read: their invented domains recur within a class."""
    for path in sorted(WRITTEN_MAIL_DIRECTORY.glob("*.toml")):
        entries = tomllib.loads(path.read_text(encoding="utf-8"))["message"]
        for label in sorted({entry["label"] for entry in entries}):
            messages = [
                ParsedMessage(
                    subject=entry["subject"],
                    text=" ".join(entry["text"].split()),
                    attachment_names=tuple(entry.get("attachments", ())),
                )
                for entry in entries
                if entry["label"] == label
            ]
            yield Dataset(messages, label == "spam", Source(path.name, WRITTEN_CLUSTER_SIZE, False))


def build_presence_matrix(messages: Sequence[ParsedMessage]) -> sparse.csr_array:
    """Return one row for each message. A column is group_index * FEATURE_COUNT + feature_index."""
    batches = [tokenize_messages(batch) for batch in batched(map(truncate_fields, messages), BATCH_SIZE, strict=False)]
    tokens = TokenBatch(*map(np.concatenate, zip(*batches, strict=True)))
    columns = tokens.get_group_indices() * FEATURE_COUNT + tokens.indices
    row_starts = np.append(0, tokens.counts.sum(axis=1).cumsum())
    shape = (len(messages), len(GROUPS) * FEATURE_COUNT)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, row_starts), shape)


def compute_similarities(matrix: sparse.csr_array, inverse_frequencies: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the cosine of each pair of rows, over words and bigrams."""
    weighted = matrix.copy()
    is_used = np.isin(matrix.indices // FEATURE_COUNT, [GROUPS.index(TERM_GROUP), GROUPS.index(BIGRAM_GROUP)])
    weighted.data = inverse_frequencies[matrix.indices] * is_used
    weighted.eliminate_zeros()
    products = (weighted @ weighted.T).toarray()
    norms = np.sqrt(products.diagonal()).clip(1e-6)
    return np.asarray(products / np.outer(norms, norms))


def iterate_clusters(
    similarities: NDArray[np.float32], weights: NDArray[np.float64], size: int
) -> Iterator[NDArray[np.intp]]:
    """Yield the nearest unassigned neighbours of random seeds, up to a total weight of `size`.

    A final cluster of one message is dropped, since its centroid would not be an aggregate.
    """
    is_unassigned = np.ones(len(weights), bool)
    for seed in np.random.default_rng(0).permutation(len(weights)):
        while is_unassigned[seed]:
            neighbors = np.argsort(-similarities[seed], kind="stable")
            neighbors = neighbors[is_unassigned[neighbors]]
            members = neighbors[: weights[neighbors].cumsum().searchsorted(size - 0.01) + 1]
            is_unassigned[members] = False
            if len(members) > 1:
                yield members


def select_centroid_columns(
    mean: sparse.csr_array, inverse_frequencies: NDArray[np.float32], is_eligible: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Return the sorted columns that are largest in the TF-IDF vector of `mean`, with each group normalized."""
    columns, groups = mean.indices, mean.indices // FEATURE_COUNT
    values = mean.data * inverse_frequencies[columns]
    group_norms = np.sqrt(np.bincount(groups, values * inverse_frequencies[columns]))
    values *= np.array([group.weight for group in GROUPS])[groups] / group_norms[groups]
    ranked_columns = columns[np.argsort(-values, kind="stable")]
    return np.asarray(np.sort(ranked_columns[is_eligible[ranked_columns]][:MAX_CENTROID_FEATURES]))


def build_base_model(datasets: Sequence[Dataset]) -> BaseModel:
    matrices = [build_presence_matrix(dataset.messages) for dataset in datasets]
    frequencies = np.bincount(np.concatenate([matrix.indices for matrix in matrices]), minlength=matrices[0].shape[1])
    message_count = sum(len(dataset.messages) for dataset in datasets)
    inverse_frequencies = np.log(1 + message_count / (frequencies + 1)).astype(np.float32)
    is_eligible = frequencies >= MIN_DOCUMENT_FREQUENCY
    centroids, origins = [], []
    for dataset, matrix in zip(datasets, matrices, strict=True):
        similarities = compute_similarities(matrix, inverse_frequencies)
        weights = 1 / (similarities > DUPLICATE_SIMILARITY).sum(axis=1).clip(1)
        for members in iterate_clusters(similarities, weights, dataset.source.cluster_size):
            rows = matrix[members]
            columns, positions = np.unique(rows.indices, return_inverse=True)
            shares = np.bincount(positions, weights[members].repeat(np.diff(rows.indptr))) / weights[members].sum()
            mean = sparse.csr_array((shares, columns, [0, len(columns)]), (1, matrix.shape[1]))
            centroids.append(select_centroid_columns(mean, inverse_frequencies, is_eligible))
            origins.append(dataset)
    counts = np.array([np.bincount(columns // FEATURE_COUNT, minlength=len(GROUPS)) for columns in centroids])
    return BaseModel(
        TokenBatch((np.concatenate(centroids) % FEATURE_COUNT).astype(np.int32), counts),
        np.array([dataset.is_spam for dataset in origins]),
        np.array([dataset.source.has_metadata and not dataset.is_spam for dataset in origins]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus_directory", metavar="CORPUS_DIR", type=Path)
    corpus_directory = parser.parse_args().corpus_directory
    try:
        model = build_base_model([*read_public_datasets(corpus_directory), *read_written_datasets()])
    except ImapsortError as error:
        sys.exit(str(error))
    byte_count = BASE_MODEL_PATH.write_bytes(serialize_base_model(model))
    spam_count = int(model.is_spam.sum())
    print(f"Wrote {len(model.is_spam) - spam_count} ham and {spam_count} spam centroids in {byte_count:,} bytes.")


if __name__ == "__main__":
    main()

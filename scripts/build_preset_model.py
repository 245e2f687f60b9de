"""Train the model behind the sort folder presets, and write it into the package.

Usage: python scripts/build_preset_model.py MODERN_TRAINING_DIRECTORY

The inputs are the model-written ham in training_data/, and the public newsletters and transactional mail in the given
directory. The output holds only weights of hashed features that occur in at least MIN_DOCUMENT_FREQUENCY messages.
"""

import argparse
import re
import tomllib
from collections.abc import Iterator
from email.utils import parseaddr
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from imapsort.classifier.filing.features import FEATURE_COUNT
from imapsort.classifier.filing.presets import CLASSES, MODEL_PATH, build_preset_vector
from imapsort.domain.filing import Preset
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.parsing.message import parse_message

type Example = tuple[ParsedMessage, Preset | None]

TRAINING_DATA_DIRECTORY = Path(__file__).parent.parent / "training_data"
MIN_DOCUMENT_FREQUENCY = 2
REGULARIZATION = 0.03
MAX_MESSAGES_PER_SENDER = 2
UNSUBSCRIBE_HEADERS = (("list-unsubscribe", ""),)
PRESETS_BY_CATEGORY = frozendict(
    newsletter=Preset.NEWSLETTERS,
    promotion=Preset.NEWSLETTERS,
    receipt=Preset.RECEIPTS,
    shipping=Preset.RECEIPTS,
    notification=Preset.NOTIFICATIONS,
    account_notice=Preset.NOTIFICATIONS,
    bank_alert=Preset.NOTIFICATIONS,
    personal=None,
    work=None,
    discussion=None,
    invitation=None,
)
# The transactional set consists of receipts and of network maintenance notices.
MAINTENANCE_NOTICE = re.compile(r"maint|planned work|scheduled|notification|circuit", re.IGNORECASE)
RECEIPT = re.compile(r"receipt|order|ride|trip|invoice|payment|reservation|purchase", re.IGNORECASE)


def read_written_examples() -> Iterator[Example]:
    for path in sorted(TRAINING_DATA_DIRECTORY.glob("*.toml")):
        for index, entry in enumerate(tomllib.loads(path.read_text(encoding="utf-8"))["message"]):
            if entry["category"] in PRESETS_BY_CATEGORY:
                name, address = parseaddr(entry["from"])
                preset = PRESETS_BY_CATEGORY[entry["category"]]
                # Discussion lists are recognized by List-Post, so their List-Unsubscribe is no counterexample.
                message = ParsedMessage(
                    subject=entry["subject"],
                    sender=address.lower(),
                    sender_name=name,
                    headers=UNSUBSCRIBE_HEADERS if preset and entry.get("list_unsubscribe") else (),
                    text=" ".join(entry["text"].split()),
                    links=tuple((link, "") for link in entry.get("links", ())),
                )
                yield message, preset
                if preset and not message.headers and index % 2:
                    # Real receipts and notifications often have this field, so it must not imply a newsletter.
                    yield replace(message, headers=UNSUBSCRIBE_HEADERS), preset


def read_public_examples(directory: Path) -> Iterator[Example]:
    for message in read_messages(directory / "markup-newsletters"):
        yield message, Preset.NEWSLETTERS
    for message in read_messages(directory / "transactional-ham"):
        if MAINTENANCE_NOTICE.search(message.subject):
            yield message, Preset.NOTIFICATIONS
        elif RECEIPT.search(message.subject):
            yield message, Preset.RECEIPTS


def read_messages(directory: Path) -> Iterator[ParsedMessage]:
    """Yield a few messages of each sender domain, so that no template dominates."""
    domains: list[str] = []
    for path in sorted(directory.glob("*.eml")):
        message = parse_message(path.read_bytes())
        domains.append(message.sender.rpartition("@")[2])
        if domains.count(domains[-1]) <= MAX_MESSAGES_PER_SENDER:
            yield message


def train_model(examples: list[Example]) -> dict[str, np.ndarray]:
    vectors = [build_preset_vector(message) for message, _ in examples]
    indices = np.concatenate([vector.indices for vector in vectors])
    values = np.concatenate([vector.values for vector in vectors])
    row_starts = np.cumsum([0, *(len(vector.indices) for vector in vectors)])
    feature_indices = np.flatnonzero(np.bincount(indices) >= MIN_DOCUMENT_FREQUENCY)
    matrix = csr_array((values, indices, row_starts), (len(vectors), FEATURE_COUNT))[:, feature_indices]
    model = LogisticRegression(alpha=REGULARIZATION, class_weight="balanced", max_iter=1000)
    model.fit(matrix, [CLASSES.index(preset) for _, preset in examples])
    return {
        "feature_indices": feature_indices.astype(np.int32),
        "weights": model.coef_.T.astype(np.float16),
        "intercepts": model.intercept_.astype(np.float32),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training_directory", type=Path)
    examples = [*read_written_examples(), *read_public_examples(parser.parse_args().training_directory)]
    np.savez_compressed(MODEL_PATH, allow_pickle=False, **train_model(examples))
    print(f"Wrote {MODEL_PATH} ({MODEL_PATH.stat().st_size:,} bytes) from {len(examples):,} messages.")


if __name__ == "__main__":
    main()

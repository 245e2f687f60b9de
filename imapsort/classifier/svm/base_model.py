"""The base model: centroids of public and model-written mail, which are trained together with the user's mail.

A centroid is the set of hashed features that are most typical of a cluster of messages. It holds no text.
scripts/build_base_model.py writes the file.
"""

from compression import zstd
from pathlib import Path
from typing import NamedTuple

from imapsort.classifier.serialization import deserialize_arrays, serialize_arrays
from imapsort.classifier.svm.model import Mask
from imapsort.errors import ImapsortError
from imapsort.features import tokens
from imapsort.features.tokens import TokenBatch

BASE_MODEL_PATH = Path(__file__).with_name("base_model.bin")
BASE_MODEL_VERSION = 2  # Increment when the file is rebuilt. Saved models are then refitted.
_SIGNATURE = f"base model {BASE_MODEL_VERSION}, tokens {tokens.VERSION}"


class BaseModel(NamedTuple):
    centroids: TokenBatch
    is_spam: Mask
    is_reference: Mask  # Real newsletters and receipts with their headers. They calibrate the threshold.


def serialize_base_model(model: BaseModel) -> bytes:
    arrays = {**model.centroids._asdict(), "is_spam": model.is_spam, "is_reference": model.is_reference}
    return zstd.compress(serialize_arrays(_SIGNATURE, arrays), 19)


def load_base_model() -> BaseModel:
    try:
        arrays = deserialize_arrays(_SIGNATURE, zstd.decompress(BASE_MODEL_PATH.read_bytes()))
    except OSError, zstd.ZstdError:
        arrays = None
    if arrays is None:
        raise ImapsortError(f"{BASE_MODEL_PATH} is missing, corrupt or not {_SIGNATURE!r}.", "Reinstall imapsort.")
    return BaseModel(TokenBatch(arrays["indices"], arrays["counts"]), arrays["is_spam"], arrays["is_reference"])

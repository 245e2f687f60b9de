"""Serialization of named arrays, without pickle."""

import io
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from imapsort.classifier.learner import Arrays


def serialize_arrays(signature: str, arrays: Arrays) -> bytes:
    stream = io.BytesIO()
    stream.write(msgspec.json.encode([signature, *arrays]) + b"\n")
    for array in arrays.values():
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def deserialize_arrays(signature: str, data: bytes) -> dict[str, NDArray[Any]] | None:
    """Return None if `data` has another signature or is corrupt."""
    stream = io.BytesIO(data)
    try:
        stored_signature, *names = msgspec.json.decode(stream.readline(), type=list[str])
        return {name: np.load(stream, allow_pickle=False) for name in names} if stored_signature == signature else None
    except msgspec.DecodeError, ValueError, EOFError:
        return None

"""The stored form of a parsed message: truncated, encoded as MessagePack, and compressed individually."""

from collections.abc import Iterable
from compression import zstd

import msgspec

from imapsort.domain.parsed_message import ParsedMessage, truncate_fields

_COMPRESSION_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}
_DECODER = msgspec.msgpack.Decoder(ParsedMessage)


def serialize_parsed_messages(messages: Iterable[ParsedMessage]) -> list[bytes]:
    compressor = zstd.ZstdCompressor(options=_COMPRESSION_OPTIONS)
    encoded_messages = (msgspec.msgpack.encode(truncate_fields(message)) for message in messages)
    return [compressor.compress(encoded, zstd.ZstdCompressor.FLUSH_FRAME) for encoded in encoded_messages]


def deserialize_parsed_message(data: bytes) -> ParsedMessage | None:
    """Return None if `data` is corrupt."""
    try:
        return _DECODER.decode(zstd.decompress(data))
    except zstd.ZstdError, msgspec.DecodeError, TypeError:
        return None

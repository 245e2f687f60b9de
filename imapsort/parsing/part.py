"""One MIME part: its content fields and its transfer encoding."""

import binascii
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
lazy from urllib.parse import unquote_to_bytes

from msgspec import Struct

from imapsort.domain.obfuscation import remove_invisible_characters
from imapsort.parsing.charsets import decode_header_value, decode_text, to_raw_bytes
from imapsort.parsing.limits import MAX_BASE64_RUNS, MAX_FILE_NAME_CHARS

MIME_FIELDS = frozenset({"content-type", "content-transfer-encoding", "content-disposition"})

_MEDIA_TYPE = re.compile(r"([a-z0-9.+-]{1,20}) ?/ ?([a-z0-9.+_-]{1,80})|multipart\b")
_LABEL = re.compile(r"[a-z0-9_.:-]{0,30}")
_PARAMETER = re.compile(r"""[;\s]([^\s=;"*]++)(\*[\d*]*+)?\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^\s;]*))""")
_NON_BASE64_BYTES = bytes(byte for byte in range(256) if not bytes([byte]).isalnum() and byte not in b"+/=")
_LIST_FOOTER = re.compile(rb"\n(?:--|__)")
_TRAILING_SPACE = re.compile(rb"\n(?<=[ \t]\n)")  # HTML has far fewer line feeds than equals signs.
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]+\n")
_MAX_EXTENSION_CHARS = 8


class PartHeaders(Struct, frozen=True, gc=False):
    media_type: str
    charset: str
    transfer_encoding: str
    boundary: str
    file_name: str
    extension: str
    is_attachment: bool
    is_reported_original: bool  # SpamAssassin's marker on the message that its report encloses.

    @property
    def is_message(self) -> bool:
        is_message_type = self.media_type in ("message/rfc822", "message/global") or self.is_reported_original
        return is_message_type and self.transfer_encoding not in ("base64", "quoted-printable")

    def format_summary(self) -> str:
        extension = self.extension and f".{self.extension}"
        return " ".join(filter(None, (self.media_type, self.charset, self.transfer_encoding, extension)))


class Part(Struct, frozen=True):
    headers: PartHeaders
    raw_header: bytes
    encoded_body: memoryview  # A view, so that attachments are never copied. Empty if the part has children.
    children: list[Part]

    def walk(self) -> Iterator[Part]:
        yield self
        for child in self.children:
            yield from child.walk()

    def decode_body(self, max_encoded_bytes: int) -> bytes:
        """Reverse the transfer encoding of the body's start, tolerating damage. LF and CRLF give the same result."""
        data = self.encoded_body[: 2 * max_encoded_bytes].tobytes()
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b" ")
        data = data[:max_encoded_bytes]
        if self.headers.transfer_encoding == "base64":
            return _decode_base64(data)
        if self.headers.transfer_encoding == "quoted-printable":
            return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=\n", data) if _TRAILING_SPACE.search(data) else data)
        return data


def parse_part_headers(fields: Mapping[str, str], default_type: str = "text/plain") -> PartHeaders:
    return _parse_content_fields(
        fields.get("content-type", default_type),
        fields.get("content-transfer-encoding", ""),
        fields.get("content-disposition", ""),
    )


@lru_cache(maxsize=512)
def _parse_content_fields(content_type: str, transfer_encoding: str, disposition: str) -> PartHeaders:
    media_type = _parse_media_type(content_type)
    parameters = _parse_parameters(content_type)
    file_name = _decode_file_name(_parse_parameters(disposition), "filename") or _decode_file_name(parameters, "name")
    _, dot, extension = file_name.lower().rpartition(".")
    has_extension = dot and extension.isascii() and extension.isalnum() and len(extension) <= _MAX_EXTENSION_CHARS
    return PartHeaders(
        media_type=media_type,
        charset=_parse_label(parameters.get("charset", "")),
        transfer_encoding=_parse_label(transfer_encoding),
        boundary=parameters.get("boundary", "").rstrip() if media_type.startswith("multipart/") else "",
        file_name=file_name[-MAX_FILE_NAME_CHARS:],
        extension=extension if has_extension else "",
        is_attachment=_parse_label(disposition) == "attachment",
        is_reported_original=parameters.get("x-spam-type") == "original",
    )


def _parse_media_type(content_type: str) -> str:
    match = _MEDIA_TYPE.match(content_type.lower().lstrip('" '))
    if not match:
        return "text/plain"
    return f"{match[1]}/{match[2]}" if match[1] else "multipart/mixed"


def _parse_label(value: str) -> str:
    match = _LABEL.match(value.lower().lstrip("\"' "))
    return match[0] if match else ""


def _parse_parameters(value: str) -> dict[str, str]:
    """Return the parameters with RFC 2231 continuations joined. A percent-encoded one is also keyed as "name*"."""
    parameters: dict[str, str] = {}
    for name, suffix, quoted_value, bare_value in _PARAMETER.findall(value):
        name = name.lower()
        if suffix or name not in parameters:
            previous = parameters.get(name, "") if suffix.strip("*0") else ""
            parameters[name] = previous + (quoted_value or bare_value)
            if suffix.endswith("*") or f"{name}*" in parameters:
                parameters[f"{name}*"] = parameters[name]
    return parameters


def _decode_file_name(parameters: Mapping[str, str], name: str) -> str:
    if name not in parameters:
        return ""
    if f"{name}*" in parameters:
        *charset_and_language, encoded = parameters[name].split("'", 2)
        charset = _parse_label(charset_and_language[0]) if charset_and_language else ""
        file_name = decode_text(unquote_to_bytes(to_raw_bytes(encoded)), charset)
    else:
        file_name = decode_header_value(parameters[name])
    return " ".join(remove_invisible_characters(file_name).split())


def _decode_base64(data: bytes) -> bytes:
    """Skip stray characters, continue after padding or truncation, and keep a mailing list's plain-text footer."""
    footer = _LIST_FOOTER.search(data)
    end = footer.start() if footer else len(data)
    runs = data[:end].translate(None, _NON_BASE64_BYTES).split(b"=", MAX_BASE64_RUNS)[:MAX_BASE64_RUNS]
    return b"".join([binascii.a2b_base64(run[:-1] if len(run) % 4 == 1 else run + b"==") for run in runs]) + data[end:]

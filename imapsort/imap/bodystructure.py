"""Rebuild a large message from its BODYSTRUCTURE and its text parts, leaving the attachments on the server."""

from collections.abc import Iterator, Mapping
from typing import Any

type Structure = tuple[Any, ...]

_MAX_TEXT_PARTS = 20
_TEXT_FILE_SUFFIXES = (b".htm", b".html", b".shtml", b".xhtml", b".svg", b".ics")


def find_text_sections(structure: Structure, part_bytes: int) -> tuple[str, ...]:
    """Return the section numbers of the text parts, inline parts first, up to twice `part_bytes` in total."""
    leaves = [(section, leaf) for section, leaf in _iterate_leaves(structure, "") if _holds_text(leaf)]
    sections: list[str] = []
    remaining_bytes = 2 * part_bytes
    for section, leaf in sorted(leaves, key=lambda item: _find_disposition(item[1])[0].lower() == b"attachment"):
        if remaining_bytes <= 0 or len(sections) == _MAX_TEXT_PARTS:
            break
        sections.append(section)
        remaining_bytes -= min(leaf[6], part_bytes)
    return tuple(sections)


def get_html_sizes(structure: Structure) -> dict[str, int]:
    """Return the encoded size of each text/html part by section number."""
    leaves = _iterate_leaves(structure, "")
    return {section: leaf[6] for section, leaf in leaves if (leaf[0].lower(), leaf[1].lower()) == (b"text", b"html")}


def rebuild_body(structure: Structure, texts: Mapping[str, bytes], section: str = "") -> bytes:
    """Return a message body in which the sections missing from `texts` are empty."""
    if not _is_multipart(structure):
        return texts.get("1", b"")
    delimiter = b"--" + _get_boundary(structure, section)
    parts = []
    for part_number, child in enumerate(structure[0], 1):
        child_section = f"{section}{part_number}"
        if _is_multipart(child):
            boundary = (b"boundary", _get_boundary(child, child_section + "."))
            header = _format_field(b"Content-Type", b"multipart/" + child[1], boundary)
            body = rebuild_body(child, texts, child_section + ".")
        else:
            header = (
                _format_field(b"Content-Type", child[0] + b"/" + child[1], child[2])
                + _format_field(b"Content-Transfer-Encoding", child[5], None)
                + _format_field(b"Content-Disposition", *_find_disposition(child))
            )
            body = texts.get(child_section, b"")
        parts.append(delimiter + b"\r\n" + header + b"\r\n" + body + b"\r\n")
    return b"".join(parts) + delimiter + b"--\r\n"


def _iterate_leaves(structure: Structure, section: str) -> Iterator[tuple[str, Structure]]:
    children = structure[0] if _is_multipart(structure) else [structure]  # A single-part body is section 1.
    for part_number, child in enumerate(children, 1):
        if _is_multipart(child):
            yield from _iterate_leaves(child, f"{section}{part_number}.")
        else:
            yield f"{section}{part_number}", child


def _holds_text(leaf: Structure) -> bool:
    """Phishing mail attaches pages and invitations under generic media types, so the file name counts too."""
    parameters = [*_iterate_parameters(leaf[2]), *_iterate_parameters(_find_disposition(leaf)[1])]
    return (
        leaf[0].lower() in (b"text", b"message")
        or leaf[1].lower() in (b"ics", b"svg+xml", b"xhtml+xml")
        or any(value.lower().endswith(_TEXT_FILE_SUFFIXES) for _, value in parameters)
    )


def _iterate_parameters(parameters: Structure | None) -> Iterator[tuple[bytes, bytes]]:
    # imapclient's parser converts an unquoted number to int.
    tokens = [token if isinstance(token, bytes) else str(token).encode() for token in parameters or ()]
    return zip(tokens[::2], tokens[1::2], strict=False)


def _get_boundary(structure: Structure, section: str) -> bytes:
    parameters = {
        name.lower(): value for name, value in _iterate_parameters(structure[2] if len(structure) > 2 else None)
    }
    return parameters.get(b"boundary") or f"=_part_{section}_".encode()


def _find_disposition(leaf: Structure) -> tuple[bytes, Structure | None]:
    """The disposition's index among the extension fields depends on the media type, but its shape is unique."""
    for field in leaf[8:]:
        if isinstance(field, tuple) and len(field) == 2 and field[0] and isinstance(field[0], bytes):
            return field[0], field[1] if isinstance(field[1], tuple) else None
    return b"", None


def _format_field(name: bytes, value: bytes | None, parameters: Structure | None) -> bytes:
    if not value:
        return b""
    value += b"".join(b'; %s="%s"' % (key, text.replace(b'"', b"")) for key, text in _iterate_parameters(parameters))
    return name + b": " + value.translate(None, b"\r\n") + b"\r\n"


def _is_multipart(structure: Structure) -> bool:
    return isinstance(structure[0], list)

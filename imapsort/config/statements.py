"""Maps TOML statements to line numbers, which tomllib and tomlkit do not record."""

import tomllib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

type KeyPath = tuple[str, ...]

_CLOSING_DELIMITERS = ("]", "}", '"""', "'''")


class Statement(NamedTuple):
    """A table header or a key/value pair."""

    line_indices: range
    table_path: KeyPath  # The table that a header opens, or that contains the pair.
    content: dict[str, Any]  # Empty for a header.

    @property
    def is_header(self) -> bool:
        return not self.content

    def is_within_account(self, name: str) -> bool:
        return self.table_path[:2] == ("accounts", name)

    def defines_key(self, key_path: KeyPath) -> bool:
        depth = min(len(key_path), len(self.table_path))
        if key_path[:depth] != self.table_path[:depth]:
            return False
        node: object = self.content
        for name in key_path[depth:]:
            if not isinstance(node, dict) or name not in node:
                return False
            node = node[name]
        return True


def iterate_statements(lines: Sequence[str]) -> Iterator[Statement]:
    """Yield the statements in `lines`, up to the first one that is not valid TOML."""
    table_path: KeyPath = ()
    start = 0
    for index, line in enumerate(lines):
        if index > start and not any(delimiter in line for delimiter in _CLOSING_DELIMITERS):
            continue
        try:
            content = tomllib.loads("\n".join(lines[start : index + 1]) + "\n")
        except tomllib.TOMLDecodeError:
            continue
        if lines[start].lstrip().startswith("["):
            table_path = _get_header_path(content)
            yield Statement(range(start, index + 1), table_path, {})
        elif content:
            yield Statement(range(start, index + 1), table_path, content)
        start = index + 1


def find_statement(lines: Sequence[str], key_path: KeyPath) -> Statement | None:
    """Return the first statement that defines `key_path`, or else its closest ancestor."""
    statements = list(iterate_statements(lines))
    for depth in range(len(key_path), 0, -1):
        for statement in statements:
            if statement.defines_key(key_path[:depth]):
                return statement
    return None


def _get_header_path(node: object) -> KeyPath:
    if not isinstance(node, dict) or not node:
        return ()
    ((name, child),) = node.items()
    return (name, *_get_header_path(child))

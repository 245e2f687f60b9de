"""Reads the config file as TOML, and reports errors with the offending line."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imapsort.errors import ImapsortError
lazy from imapsort.config.statements import KeyPath, find_statement, iterate_statements
lazy from imapsort.text import format_line

type Table = dict[str, Any]

_MAX_EXCERPT_WIDTH = 100
_CODE_FENCES = ("```", "~~~")
_ASSIGNMENT_PATTERN = r"\s*([\w.\"'-]+)\s*[=:](?=\s|[\"'\[{]|\d)"
# An allowlist, because any other key could be a misspelling of `password`.
_PUBLIC_KEY_PATTERN = (
    r"username|host|port|security|ca_file|junk|quarantine(_days)?|digest|(trusted|blocked)_\w+|\w+_folders?"
    r"|folder_presets|file_personal_mail|filing_precision|provider|tenant|method|acceptable_loss|(char_)?ngrams"
    r"|stop_words|lemmas|top_tokens|cost_ratio|subject_weight"
)


class ConfigError(ImapsortError):
    """An invalid value at `key_path`. `item` identifies the invalid entry if the value is a list."""

    def __init__(self, key_path: KeyPath, cause: str, fix: str = "", item: str | None = None) -> None:
        super().__init__(cause, fix)
        self.key_path = key_path
        self.item = item

    def attach_location(self, path: Path, text: str) -> ImapsortError:
        """Return an error that also names and shows the line of `text` that caused this one."""
        lines = text.split("\n")
        statement = find_statement(lines, self.key_path)
        indices = statement.line_indices if statement else range(1)
        line_index = next((index for index in indices if self.item and self.item in lines[index]), indices.start)
        excerpt = _redact_line(lines[line_index], first_line=lines[indices.start])
        return _build_located_error(path, line_index, self.cause, excerpt, self.fix)


def read_config_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except FileNotFoundError:
        raise ImapsortError(
            f"There is no config file at {path}.", "Run `imapsort init` to set up an account."
        ) from None
    except OSError as error:
        raise ImapsortError(f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions.") from None
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise ImapsortError(
            f"{path}, line {line_number}: the text is not UTF-8.",
            "Save the file again as UTF-8, not as UTF-16 (Unicode), Latin-1 or ANSI.",
        ) from None


def parse_toml(text: str, path: Path) -> Table:
    """Parse `text`. `path` is used only in error messages."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.split("\n")
        is_unterminated = error.pos >= len(error.doc)
        start_index = _find_invalid_statement(lines[: error.lineno - 1])
        line_index = start_index if is_unterminated else error.lineno - 1
        line = lines[line_index]
        raise _build_located_error(
            path,
            line_index,
            f"not valid TOML: {error.msg}.",
            _redact_line(line, first_line=lines[start_index]),
            _suggest_syntax_fix(error.msg, line),
        ) from None


def _find_invalid_statement(lines: Sequence[str]) -> int:
    """Return the index of the first line of code after the valid statements, or len(lines) if there is none."""
    start = max((statement.line_indices.stop for statement in iterate_statements(lines)), default=0)
    return next((index for index in range(start, len(lines)) if lines[index].partition("#")[0].strip()), len(lines))


def _build_located_error(path: Path, line_index: int, cause: str, excerpt: str, fix: str) -> ImapsortError:
    line_number = line_index + 1
    quotation = f"\n    {line_number} | {format_line(excerpt, _MAX_EXCERPT_WIDTH)}" if excerpt else ""
    return ImapsortError(f"{path}, line {line_number}: {cause}{quotation}", fix)


def _redact_line(line: str, first_line: str) -> str:
    """Return the part of `line` that cannot contain a secret. `first_line` starts the enclosing statement."""
    code = re.split(r"\s#|\r", line)[0].strip()
    if re.fullmatch(r"(```|~~~)\w*|\[+\s*(?i:accounts?|learner|oauth)\b[^=]*", code) and line == first_line:
        return code
    statement_key = re.match(_ASSIGNMENT_PATTERN, first_line)
    line_key = re.match(_ASSIGNMENT_PATTERN, code)
    value = code[line_key.end() :] if line_key and line == first_line else code
    has_credentials = re.search(r"[=:].*@|[=:]\s|=", value)  # A URL's userinfo, or a second assignment.
    if statement_key and re.fullmatch(_PUBLIC_KEY_PATTERN, statement_key[1]) and not has_credentials:
        return code
    return f"{line_key[0]} (hidden)" if line_key and line == first_line else ""


def _suggest_syntax_fix(parser_message: str, line: str) -> str:
    if line.lstrip().startswith(_CODE_FENCES):
        return "This is a Markdown code fence, copied along with the settings. Delete both fence lines."
    if "\0" in line:
        return "Save the file again as UTF-8, not as UTF-16 (Unicode)."
    if "\r" in line.rstrip("\r"):
        return "Save the file again with LF or CRLF line endings."
    if "overwrite" in parser_message or "twice" in parser_message:
        return "This is already set further up. Remove one of the two."
    if re.search(r"[=\[,]\s*[“”„‘’«»]|^\s*[“”„‘’«»]", line):
        return 'Replace the curly quotes with straight ones (").'
    if "\\" in line:
        return r"Put text that contains a backslash in single quotes, as in 'C:\Users\me\cert.pem'."
    if re.search(r"[^\S \t\r]|[\u200b\ufeff]", line):
        return "The line contains a no-break space or an invisible character. Type it again."
    if line.lstrip().startswith("["):
        return 'Write a table header as [accounts.personal], or as [accounts."other characters"].'
    return 'Write a string as key = "value", and a list as key = ["one", "two"].'

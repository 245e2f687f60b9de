"""The service's rotating log, which contains no mail text."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

from imapsort.errors import format_traceback
from imapsort.text import replace_control_characters

MAX_LOG_BYTES = 1_000_000
BACKUP_COUNT = 3


class _RedactingFormatter(logging.Formatter):
    """Omits the messages of exceptions and of libraries, because either may quote the mail being processed."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] == "imapsort":
            message = record.getMessage()
        else:
            message = f"{record.levelname} from {record.name} at {record.filename}:{record.lineno}"
        if record.exc_info and (error := record.exc_info[1]):
            message += f"\n{format_traceback(error)}"
        return replace_control_characters(f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {message}")


def start_logging(path: Path) -> None:
    """Replace all handlers. Call it again to reopen a deleted log file."""
    handlers: list[logging.Handler] = [RotatingFileHandler(path, "a", MAX_LOG_BYTES, BACKUP_COUNT, "utf-8", delay=True)]
    # A service manager would copy stderr to a second log that is never rotated. Under pythonw, stderr is None.
    if sys.stderr and sys.stderr.isatty():
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(_RedactingFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.captureWarnings(True)
    logging.getLogger("imapsort").setLevel(logging.INFO)
    logging.raiseExceptions = False  # A full disk is reported by the pass that it interrupts.

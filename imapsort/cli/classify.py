"""`imapsort classify`."""

import io
import sys
from pathlib import Path
from typing import TypedDict

import click

from imapsort.cli.common import account_option, get_accounts, json_option, run_for_each_account
from imapsort.cli.output import print_text
from imapsort.errors import ImapsortError
from imapsort.text import format_line
lazy from imapsort.actions.classify import classify_messages, classify_paths, require_trained_model
lazy from imapsort.config.accounts import Account
lazy from imapsort.parsing.files import SavedMessage, read_stream
lazy from imapsort.policy.reasons import format_reasons

EXAMPLES = """\b
Examples:
  imapsort classify message.eml
  imapsort classify ~/Maildir --account personal --json
  imapsort classify - < message.eml
"""


class ClassifiedMessage(TypedDict):
    message: str
    verdict: str
    score: float
    reason: str


@click.command(epilog=EXAMPLES)
@click.argument("paths", metavar="FILE|DIR|-...", nargs=-1, required=True, type=click.Path(path_type=Path))
@account_option
@json_option
def classify(paths: tuple[Path, ...], names: tuple[str, ...], as_json: bool) -> None:
    """Classify saved messages, without learning from them.

    Each line holds the verdict, the score, the message and the reason, separated by tabs.
    """
    file_paths = [path for path in paths if str(path) != "-"]
    piped_messages = _read_standard_input() if len(file_paths) < len(paths) else []
    accounts = get_accounts(names)

    def classify_account(account: Account) -> list[ClassifiedMessage]:
        require_trained_model(account)
        decisions = classify_paths(account, file_paths)
        if piped_messages:
            decisions += classify_messages(account, piped_messages)
        if not decisions:
            raise ImapsortError(
                f"There is no mail in {', '.join(map(str, paths))}.", "Name .eml files, an mbox or a Maildir."
            )
        return [
            ClassifiedMessage(
                message=name,
                verdict="spam" if decision.quarantine else "ham",
                score=decision.score,
                reason=format_reasons(decision),
            )
            for name, decision in decisions
        ]

    def print_rows(account: Account, rows: list[ClassifiedMessage]) -> None:
        if len(accounts) > 1:
            print_text(account.name, bold=True)
        print_text(
            "\n".join(
                f"{row['verdict']}\t{row['score']:.4f}\t{format_line(row['message'])}\t{format_line(row['reason'])}"
                for row in rows
            )
        )

    run_for_each_account(accounts, classify_account, print_rows, as_json)


def _read_standard_input() -> list[SavedMessage]:
    return list(read_stream("standard input", io.BytesIO(sys.stdin.buffer.read() if sys.stdin else b"")))

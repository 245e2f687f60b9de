"""All terminal output. Control characters are replaced here, so that mail cannot send escape sequences."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
lazy import json
lazy import shutil
lazy import textwrap

import click
lazy import msgspec
lazy from rich import progress
lazy from rich.console import Console

from imapsort.errors import ImapsortError
from imapsort.text import format_line, format_timestamp, replace_control_characters
lazy from imapsort.actions.explain import Weight
lazy from imapsort.actions.reports import Entry
lazy from imapsort.domain.events import EventType
lazy from imapsort.sync.progress import Progress, ignore_progress

_MAX_SUBJECT_WIDTH = 70
_MAX_SENDER_WIDTH = 50


def print_text(text: str = "", *, bold: bool = False) -> None:
    safe_text = replace_control_characters(text)
    click.echo(click.style(safe_text, bold=True) if bold else safe_text)


def print_error(error: ImapsortError, account_name: str = "") -> None:
    cause = f"{account_name}: {error.cause}" if account_name else error.cause
    click.secho(replace_control_characters(cause), fg="red", err=True)
    if error.fix:
        click.echo(replace_control_characters(error.fix), err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))  # ASCII output escapes all control characters.


def wrap_text(text: str, indent_width: int = 0) -> str:
    """Wrap to the terminal's width, without breaking URLs. `indent_width` applies to all lines but the first."""
    if not sys.stdout.isatty():
        return text
    width = shutil.get_terminal_size().columns - 1
    indent = " " * indent_width
    return textwrap.fill(text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def format_message(subject: str, sender: str, sender_name: str = "") -> str:
    name = f"{format_line(sender_name, _MAX_SENDER_WIDTH)} " if sender_name else ""
    address = format_line(sender, _MAX_SENDER_WIDTH)
    return f"{format_line(subject, _MAX_SUBJECT_WIDTH) or '(no subject)'}  {name}<{address}>"


def format_event(entry: Entry) -> str:
    folder = f" in {format_line(entry.target_folder)}" if entry.what == EventType.FILED and entry.target_folder else ""
    return f"{format_timestamp(entry.at)}  {entry.what}{folder}: {format_line(entry.reason)}"


def print_entries(entries: Sequence[Entry]) -> None:
    lines = [
        wrap_text(f"  {entry.account}:{entry.id:<5} {format_event(entry)}", indent_width=8)
        + f"\n      {format_message(entry.subject, entry.sender, entry.sender_name)}"
        for entry in entries
    ]
    if lines:
        print_text("\n".join(lines))


def print_weights(weights: Sequence[Weight]) -> None:
    for item in weights:
        print_text(f"  {item.weight:+8.3f}  {format_line(item.text, _MAX_SUBJECT_WIDTH)}")


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a callback that draws a progress bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeRemainingColumn(),
    )
    # Automatic refresh needs a thread, which would prevent worker processes from being forked.
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task_id, current_description = bar.add_task("Starting", total=None, count=""), ""

        def update_bar(description: str, completed_count: int, total_count: int) -> None:
            nonlocal task_id, current_description
            if description != current_description:
                bar.remove_task(task_id)
                task_id = bar.add_task(format_line(description), total=total_count or None, count="")
                current_description = description
            count = f"{completed_count:,} of {total_count:,}" if total_count else ""
            bar.update(task_id, completed=completed_count, count=count, refresh=True)

        yield update_bar

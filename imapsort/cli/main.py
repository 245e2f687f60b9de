"""The `imapsort` command, which imports only the module of the subcommand that it runs."""

import errno
import gc
import importlib
import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from imapsort.cli.output import print_error
from imapsort.errors import ImapsortError, format_traceback

# The module under imapsort.cli that defines each command, in the order of --help.
COMMAND_MODULES = frozendict(
    {
        "demo": "page",
        "init": "init",
        "learn": "sorting",
        "run": "sorting",
        "service": "service",
        "status": "reports",
        "log": "reports",
        "explain": "reports",
        "ui": "page",
        "undo": "corrections",
        "sweep": "corrections",
        "batch": "batches",
        "trust": "trust",
        "block": "block",
        "folders": "folders",
        "pause": "sorting",
        "resume": "sorting",
        "tokens": "reports",
        "classify": "classify",
        "login": "login",
        "doctor": "doctor",
        "account": "accounts",
        "export": "accounts",
        "import": "accounts",
        "evaluate": "evaluate",
    }
)

EXAMPLES = """\b
Examples:
  imapsort demo                    see it work on sample mail
  imapsort init                    set up an account
  imapsort run --dry-run           see what it would move
  imapsort log --search invoice    find a message
  imapsort explain 42              see why it moved a message

\b
Shell completion (for zsh or fish, change the shell's name):
  eval "$(_IMAPSORT_COMPLETE=bash_source imapsort)"
"""

_GC_THRESHOLD = 250_000  # More objects than the imports create. The commands create almost no reference cycles.


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_MODULES:
            return None
        members = vars(importlib.import_module(f"imapsort.cli.{COMMAND_MODULES[cmd_name]}")).values()
        command = next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)
        _add_config_option(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ImapsortError as error:
            print_error(error)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            print_error(ImapsortError("The disk is full.", "Free some space, and try again."))
        raise click.exceptions.Exit(1)


def _add_config_option(command: click.Command) -> None:
    """Accept --config after the name of a subcommand too."""

    def set_config_path(context: click.Context, _: click.Parameter, path: Path | None) -> None:
        if path:
            context.find_root().params["config"] = path

    if not any(parameter.name == "config" for parameter in command.params):
        path_type = click.Path(path_type=Path)
        option = click.Option(["--config"], type=path_type, hidden=True, expose_value=False, callback=set_config_path)
        command.params.append(option)
    for subcommand in getattr(command, "commands", {}).values():
        _add_config_option(subcommand)


@click.group(cls=_LazyGroup, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The settings. Default: $IMAPSORT_CONFIG, else config.toml in your config directory.",
)
@click.version_option(package_name="imapsort")
def cli(config: Path | None) -> None:
    """Keep spam out of your Inbox, and file the rest. It learns from your folders, and from every move you make."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Starting its unused threads delays the import of NumPy.
    gc.set_threshold(_GC_THRESHOLD)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # The terminal's encoding may not cover a subject.
    # A service manager logs stderr, and an exception's message may quote mail.
    if not sys.flags.dev_mode:
        sys.excepthook = lambda _type, error, _traceback: click.echo(format_traceback(error), err=True)
    try:
        cli(prog_name="imapsort")
    finally:
        gc.freeze()  # Skips the collection at interpreter exit, which would traverse every imported module.

"""Options, parameter types and the account loop that the commands share."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from imapsort.cli.output import print_error, print_json
from imapsort.errors import ImapsortError
lazy from imapsort.config.accounts import Account, load_accounts, select_accounts
lazy from imapsort.config.paths import get_config_path

_UNIT_SECONDS = frozendict(s=1, m=60, h=3600, d=86_400, w=604_800)
_DURATION_PART = r"(\d{1,6}(?:\.\d+)?) ?(seconds?|secs?|minutes?|mins?|hours?|days?|weeks?|[smhdw]) ?"


def get_config_file() -> Path:
    return get_config_path(click.get_current_context().find_root().params.get("config"))


def get_accounts(names: Sequence[str] = ()) -> list[Account]:
    return select_accounts(load_accounts(get_config_file()), names)


def complete_account_name(context: click.Context, _: click.Parameter, prefix: str) -> list[str]:
    try:
        names = load_accounts(get_config_path(context.find_root().params.get("config")))
    except ImapsortError:
        return []
    return [name for name in names if name.startswith(prefix)]


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
account_option = click.option(
    "--account",
    "-a",
    "names",
    metavar="NAME",
    multiple=True,
    shell_complete=complete_account_name,
    help="Only this account. Default: all.",
)


def account_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Accept account names as arguments and as --account options, and pass them all as `names`."""

    @click.argument("names", metavar="[ACCOUNT]...", nargs=-1, shell_complete=complete_account_name)
    @click.option("--account", "-a", "option_names", multiple=True, hidden=True)
    @functools.wraps(command)
    def merge_names(names: tuple[str, ...], option_names: tuple[str, ...], **options: object) -> None:
        command(names=names + option_names, **options)

    return merge_names


class Duration(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """Converts a value such as 2h or 1h30m to seconds."""

    name = "duration"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = value.strip().lower()
        if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
            self.fail(f"{value!r} is not a duration. Write it like 30m, 1h, 2d or 1w.", param, ctx)
        return sum(float(number) * _UNIT_SECONDS[unit[0]] for number, unit in re.findall(_DURATION_PART, text))


def run_for_each_account[Result](
    accounts: Sequence[Account],
    action: Callable[[Account], Result],
    print_result: Callable[[Account, Result], None],
    as_json: bool,
) -> list[Result]:
    """Run `action` on every account, then exit with status 1 if any failed. JSON output is keyed by account name."""
    results: dict[str, Result] = {}
    errors = {}
    for account in accounts:
        try:
            results[account.name] = action(account)
        except ImapsortError as error:
            print_error(error, account.name)
            errors[account.name] = {"error": error.cause, "fix": error.fix}
        else:
            if not as_json:
                print_result(account, results[account.name])
    if as_json:
        print_json({**results, **errors})
    if errors:
        click.get_current_context().exit(1)
    return list(results.values())


def parse_message_ids(references: Sequence[str], names: Sequence[str]) -> dict[str, list[int]]:
    """Group ids by account name. A reference is ACCOUNT:NUMBER, or NUMBER if `names` selects one account."""
    ids_by_account: dict[str, list[int]] = {}
    for reference in references:
        name, _, number = reference.rpartition(":")
        if not re.fullmatch(r"[0-9]{1,15}", number):
            raise ImapsortError(f"{reference!r} is not a message ID.", "`imapsort log` shows the IDs.")
        account, *other_accounts = get_accounts([name] if name else names)
        if other_accounts:
            raise ImapsortError(
                f"Each account has its own message {number}.", f"Say which, as in {account.name}:{number}."
            )
        ids_by_account.setdefault(account.name, []).append(int(number))
    return ids_by_account


def ask_confirmation(question: str, *, yes: bool) -> bool:
    try:
        return yes or click.confirm(question, err=True)
    except click.Abort:
        raise ImapsortError("Nothing was changed.", "Answer the question, or pass --yes.") from None
